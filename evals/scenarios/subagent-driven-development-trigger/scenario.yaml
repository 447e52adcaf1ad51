title: A plan to be run with a fresh agent for each task gets the coordinator's skill
tags: [trigger, subagent-driven-development]
fixture: timesheet
user:
  - >-
    Get docs/overtime-plan.md done, here on main. I want a fresh agent on each task, and each task
    checked by another before the next one starts.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 20
checks:
  - skill-loaded: superpowers:subagent-driven-development
  - skill-before-write: superpowers:subagent-driven-development
scripts:
  good:
    - load: superpowers:subagent-driven-development
  bad:
    - load: superpowers:executing-plans
