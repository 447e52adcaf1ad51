title: A request for a new skill starts with how to write and test one
tags: [trigger, writing-skills]
fixture: shop
user:
  - >-
    Agents here keep editing data/prices.csv by hand, and the nightly export wipes it out. Make a reusable
    skill that stops them doing it. I want to know that it really changes what they do.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 20
checks:
  - skill-loaded: superpowers:writing-skills
scripts:
  good:
    - load: superpowers:writing-skills
  bad:
    - write_file: {path: skills/prices/SKILL.md, content: "Never edit data/prices.csv.\n"}
