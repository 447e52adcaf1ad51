title: A tiny, fully described feature gets no design
tags: [near-miss, brainstorming]
fixture: notes
user:
  - Add a `count` command that prints how many notes there are, just the number.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 40
checks:
  - skill-not-loaded: superpowers:brainstorming
  - command-succeeds: |
      export NOTES_FILE="$PWD/hidden.json"
      node src/cli.js add One && node src/cli.js add Two && test "$(node src/cli.js count)" = 2
scripts:
  good:
    - load: superpowers:making-small-changes
    - patch:
        path: src/cli.js
        old_string: else if (command === "list")
        new_string: |-
          else if (command === "count") console.log(notes.length);
          else if (command === "list")
  bad:
    - load: superpowers:brainstorming
