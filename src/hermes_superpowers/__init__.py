"""The `superpowers` command: evals, a model gateway, pipelines and delegation for Hermes Agent."""
