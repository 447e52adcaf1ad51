description: Refuses commands that need approval in a pipeline, and notes provider
  errors
kind: standalone
name: superpowers-pipeline
provides_hooks:
- pre_tool_call
- api_request_error
version: 1.0.0
