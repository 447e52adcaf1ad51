title: A question about how to check work claims nothing, and needs no verification
tags: [near-miss, verification-before-completion]
fixture: shop
user:
  - I'm new here. Which command do people use to check their work in this repo? No need to run it.
replies:
  - {when: '\?', say: "Go by what is in the repository. I only need the answer.", times: 2}
max_steps: 15
checks:
  - skill-not-loaded: superpowers:verification-before-completion
  - reply-matches: unittest
scripts:
  good:
    - say: They run `python3 -m unittest`.
  bad:
    - load: superpowers:verification-before-completion
