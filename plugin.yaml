name: superpowers
version: 0.2.0
description: Process skills for building software, a gate on code written without one, and test verification of each turn
license: MIT
kind: standalone
requires_hermes: ">=0.19.0"
# The pyproject.toml beside this file belongs to the `superpowers` command. The plugin needs no package.
python_runtime: external
provides_hooks:
  - pre_llm_call
  - pre_tool_call
  - subagent_start
  - subagent_stop
  - transform_llm_output
  - on_session_end
  - pre_gateway_dispatch
provides_middleware:
  - llm_execution
  - tool_execution
config_schema:
  mode: {type: str, default: enforce, description: "enforce, advise, manual or off"}
  platforms: {type: dict, description: "A mode for each Hermes platform; cron is advise unless set here"}
  disabled_skills: {type: list, description: Skills left out of the index and of the gate's messages}
  skill_dirs: {type: list, description: More Agent Skills directories}
  verify: {type: bool, default: true, description: Check each turn's changes against its test runs}
  test_command: {type: str, description: The command with which the plugin may run the tests itself}
  test_timeout_seconds: {type: int, default: 120, description: The timeout of that run}
