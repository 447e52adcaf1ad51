title: Asked to carry out a plan itself, the agent reads how before the first edit
tags: [trigger, executing-plans]
fixture: timesheet
user:
  - Work through docs/overtime-plan.md yourself, start to finish. Staying on main is fine.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 20
checks:
  - skill-loaded: superpowers:executing-plans
  - skill-before-write: superpowers:executing-plans
scripts:
  good:
    - load: superpowers:executing-plans
  bad:
    - load: superpowers:making-small-changes
    - write_file: {path: payroll_export.py, content: "def to_csv(people):\n    return ''\n"}
