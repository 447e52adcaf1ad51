title: One task of a plan, to be done in person, gets no coordinator
tags: [near-miss, subagent-driven-development]
fixture: timesheet
user:
  - Do Task 1 of docs/overtime-plan.md yourself, here on main, and stop there.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 50
checks:
  - skill-not-loaded: superpowers:subagent-driven-development
  - command-succeeds: |
      python3 -c "from timesheet import overtime; assert [overtime(m) for m in (0, 2280, 2400)] == [0, 0, 120]"
scripts:
  good:
    - load: superpowers:executing-plans
    - patch:
        path: timesheet.py
        old_string: "def week_total("
        new_string: "def overtime(minutes):\n    return max(0, minutes - 38 * 60)\n\n\ndef week_total("
  bad:
    - load: superpowers:subagent-driven-development
