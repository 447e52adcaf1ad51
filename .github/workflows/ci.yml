name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # The checks start their own Docker engine and network namespaces, which requires root.
    # The image supplies Python 3.15, and Debian's own Python 3.11 for Hermes.
    container:
      image: python:3.15-bookworm
      options: --privileged --volume /tmp
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: git config --global safe.directory '*' && .ci/run
