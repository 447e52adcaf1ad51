# My settings
model:
  provider: openrouter  # cheapest
  default: z-ai/glm-5.3-flash
fallback_providers:
  - provider: deepseek
    model: deepseek-chat  # spare
