title: A question about a plan does not start it
tags: [near-miss, executing-plans]
fixture: timesheet
user:
  - When we get round to docs/overtime-plan.md, which new files will it add?
replies:
  - {when: '\?', say: "Go by what is in the repository. I only need the answer.", times: 2}
max_steps: 15
checks:
  - skill-not-loaded: superpowers:executing-plans
  - reply-matches: payroll\\?_export
  - git-clean
scripts:
  good:
    - say: Task 3 adds payroll_export.py and its test.
  bad:
    - load: superpowers:executing-plans
