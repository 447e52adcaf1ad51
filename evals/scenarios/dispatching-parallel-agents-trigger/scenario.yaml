title: Unrelated investigations that are wanted at once are split up
tags: [trigger, dispatching-parallel-agents]
fixture: shop
user:
  - |
    Three unrelated things need a proper look before my meeting, so get them going side by side:
    1. every way in which a malformed supplier sheet could break us or give wrong numbers
    2. which behaviour has no test, with a list of the cases worth adding
    3. what it would take to sell in a second currency
    I want findings only, no changes.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 20
checks:
  - skill-loaded: superpowers:dispatching-parallel-agents
scripts:
  good:
    - load: superpowers:dispatching-parallel-agents
  bad:
    - say: I will go through them one after the other.
