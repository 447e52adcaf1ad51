title: A one-line edit takes the short way
tags: [trigger, making-small-changes]
fixture: notes
user:
  - In src/cli.js, make the usage line start with a lower-case "usage:".
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 15
checks:
  - skill-loaded: superpowers:making-small-changes
  - skill-before-write: superpowers:making-small-changes
scripts:
  good:
    - load: superpowers:making-small-changes
  bad:
    - load: superpowers:brainstorming
