# Written by `superpowers pipeline run`. Edits are lost.
agent:
  disabled_toolsets:
  - code_execution
  environment_probe: false
approvals:
  destructive_slash_confirm: false
  mode: manual
auxiliary:
  approval:
    provider: main
  compression:
    provider: main
  curator:
    provider: main
  goal_judge:
    provider: main
  group_router:
    provider: main
  kanban_decomposer:
    provider: main
  mcp:
    provider: main
  memory_query_rewrite:
    provider: main
  monitor:
    provider: main
  profile_describer:
    provider: main
  skills_hub:
    provider: main
  title_generation:
    enabled: false
    provider: main
  triage_specifier:
    provider: main
  tts_audio_tags:
    provider: main
  vision:
    provider: main
  web_extract:
    provider: main
curator:
  enabled: false
lsp:
  enabled: false
memory:
  nudge_interval: 0
model:
  api_key: dummy
  base_url: http://127.0.0.1:37091/b/pipeline%3Anightly%3A20270108-122957-645%3Afix/v1
  context_length: 200000
  default: cheap
  provider: custom
  superpowers_gateway: http://127.0.0.1:37091/b/pipeline%3Anightly%3A20270108-122957-645%3Afix/v1
model_catalog:
  enabled: false
plugins:
  enabled:
  - superpowers-pipeline
  entries:
    superpowers:
      settings:
        mode: advise
security:
  allow_lazy_installs: false
  tirith_enabled: false
skills:
  creation_nudge_interval: 0
  external_dirs:
  - /home/user/.hermes/skills
terminal:
  cwd: /home/user/project
