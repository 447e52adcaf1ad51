name: superpowers-claude
kind: model-provider
version: 1.0.0
description: Claude Code as the model
