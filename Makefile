PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
AGENT_CLIS := @anthropic-ai/claude-code@2.1.361 opencode-ai@1.19.6 @zed-industries/codex-acp@0.16.0 \
	@agentclientprotocol/codex-acp@2.18.0

.PHONY: demo test lint bench references tools programs

demo: programs .venv/installed
	@$(BIN)/superpowers eval demo

test: tools
	@$(BIN)/python -c 'from hermes_superpowers.evals.sandbox.image import *; is_engine_available() and ensure_image(print)'
	tests/offline $(BIN)/pytest --numprocesses auto $(ARGS)

# `.hermes-plugin` is no Python identifier, so mypy reads it through a link.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	mkdir -p .venv/links && ln -sfn ../../.hermes-plugin .venv/links/superpowers_plugin
	$(BIN)/mypy src .venv/links/superpowers_plugin/ $(wildcard skills/*/scripts/*.py)

references: .venv/installed-dev
	$(BIN)/python references/generate.py

bench: tools
	tests/offline $(BIN)/python benchmarks/run.py $(ARGS)

tools: programs .venv/installed-dev .tools/hermes/installed $(if $(shell command -v npm),.tools/agents/installed)

programs:
	@for program in git tmux; do command -v $$program >/dev/null || { \
		echo "$$program is missing. Install it with: apt-get install $$program (macOS: brew install $$program)"; \
		exit 1; }; done

$(BIN)/python:
	@$(PYTHON) -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null || { \
		echo "$(PYTHON) is not Python 3.15 or newer with venv. Install it (for example: uv python install 3.15), then run: make PYTHON=python3.15"; \
		exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch $@ .venv/installed

.tools/hermes/installed: | .venv/installed-dev
	$(BIN)/python -m hermes_superpowers.hermes.install .tools/hermes acp anthropic mcp

.tools/agents/installed:
	npm install --prefix .tools/agents --ignore-scripts --no-audit --no-fund $(AGENT_CLIS)
	@touch $@
