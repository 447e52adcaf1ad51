# The sandbox of one trial. Build it with `superpowers eval image`.
# BASE is any Debian or Ubuntu image with Python 3.11 to 3.13 and venv; the agent can use its programs.
ARG BASE=python:3.13-slim
FROM ${BASE}

RUN command -v tmux && command -v git && command -v rg && command -v node && command -v ps || ( \
        apt-get update \
        && apt-get install --yes --no-install-recommends tmux git ripgrep nodejs npm procps \
        && apt-get clean )

ARG HERMES
ARG PIP_NO_INDEX=0
COPY wheels /opt/wheels
RUN python3 -m venv /opt/hermes \
    && /opt/hermes/bin/pip install --quiet --no-cache-dir --find-links /opt/wheels "${HERMES}" \
    && python3 -m venv /opt/lab \
    && /opt/lab/bin/pip install --quiet --no-cache-dir --find-links /opt/wheels 'libtmux>=0.70' 'psutil>=7'

RUN useradd --create-home --shell /bin/bash agent
USER agent
ENV LANG=C.UTF-8
