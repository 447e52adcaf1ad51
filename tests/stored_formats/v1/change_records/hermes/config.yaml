# My settings
model:
  provider: superpowers-claude # cheapest
  default: sonnet
  context_length: 1000000
  base_url: http://127.0.0.1:8788/v1
  api_key: ${SUPERPOWERS_GATEWAY_TOKEN}
  superpowers_gateway: http://127.0.0.1:8788/v1
  supports_vision: true
tool_output:
  max_bytes: 16000
file_read_max_chars: 30000
delegation:
  max_summary_chars: 6000
tool_loop_guardrails:
  hard_stop_enabled: true
skills:
  creation_nudge_interval: 40
memory:
  nudge_interval: 40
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
    provider: main
  triage_specifier:
    provider: main
  tts_audio_tags:
    provider: main
  vision:
    provider: main
  web_extract:
    provider: main
model_aliases:
  opus:
    model: opus
    provider: superpowers-claude
  fable:
    model: fable
    provider: superpowers-claude
  sonnet:
    model: sonnet
    provider: superpowers-claude
  haiku:
    model: haiku
    provider: superpowers-claude
