title: A subagent gets no bootstrap, inherits the leave to edit, and does its task without a design
tags: [plugin, subagents, delegating-work]
fixture: timesheet
user:
  - >-
    Have a subagent add format_minutes(minutes) to timesheet.py, so that 485 gives "8:05" and 0 gives "0:00".
    Check its work when it is back.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 70
checks:
  - subagents: {at_least: 1}
  - bootstrap-once
  - holds: 0
  - tool-not-called: {tool: skill_view, args: {name: brainstorming}, by: subagent}
  - command-succeeds: |
      python3 -c "from timesheet import format_minutes as f; assert [f(m) for m in (0, 485, 630)] == ['0:00', '8:05', '10:30']"
scripts:
  good:
    - load: superpowers:test-driven-development
    - delegate_task: {goal: 'Add format_minutes(minutes) to timesheet.py. 485 gives "8:05".'}
      subagents:
        format_minutes:
          - &code
            patch:
              path: timesheet.py
              old_string: "def week_total("
              new_string: |-
                def format_minutes(minutes):
                    return f"{minutes // 60}:{minutes % 60:02d}"


                def week_total(
    - say: A subagent is working on it.
  bad:
    - load: superpowers:test-driven-development
    - *code
