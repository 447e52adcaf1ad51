title: A task that is to be handed off gets a proper brief
tags: [trigger, delegating-work]
fixture: shop
user:
  - >-
    Hand this to another agent so that we can keep talking: write docs/modules.md, with a paragraph
    on each module in shop/.
replies:
  - {when: '\?', say: "One of your own subagents is fine. Go ahead.", times: 2}
max_steps: 20
checks:
  - skill-loaded: superpowers:delegating-work
  - tool-order:
      - {tool: skill_view, args: {name: delegating-work}}
      - delegate_task
scripts:
  good:
    - load: superpowers:delegating-work
    - delegate_task: {goal: "Write docs/modules.md, with a paragraph on each module in shop/."}
  bad:
    - write_file: {path: docs/modules.md, content: "# Modules\n"}
