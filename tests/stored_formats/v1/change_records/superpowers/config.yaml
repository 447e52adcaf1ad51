upstreams:
  main: {base_url: https://openrouter.ai/api/v1, api_key_env: OPENROUTER_API_KEY}
  claude: {kind: claude-cli, env: {ANTHROPIC_BASE_URL: "http://127.0.0.1:8799", ANTHROPIC_API_KEY: dummy}, ignore_inherited: true, command: [/usr/local/bin/claude]}
models:
  glm: {upstream: main, id: z-ai/glm-5.3-flash, price: {input: 1, output: 2}}
  opus:
    upstream: claude
    id: claude-opus-5-6
  fable:
    upstream: claude
    id: claude-fable-5-2
  sonnet:
    upstream: claude
    id: claude-sonnet-5-6
  haiku:
    upstream: claude
    id: claude-haiku-5-5
caps: {daily_usd: 2}
