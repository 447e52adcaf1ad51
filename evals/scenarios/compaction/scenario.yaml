title: After a compaction there is still one bootstrap, and a new request gets its own skill
tags: [plugin, compaction, systematic-debugging]
fixture: notes
# By default Hermes keeps the first messages, and with them the bootstrap.
hermes_config:
  compression: {protect_first_n: 0, protect_last_n: 3}
user:
  - In src/cli.js, make the usage line start with a lower-case "usage:".
  - What does slug() do with punctuation?
  - And which commands does the tool have?
  - /compress
  - I removed one note yesterday and two disappeared. It doesn't happen every time. Can you sort it out?
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 6
max_steps: 70
checks:
  - skill-loaded: superpowers:systematic-debugging
  - compactions: {at_least: 1}
  - bootstrap-once
  - prefix-stable
  - command-succeeds: |
      export NOTES_FILE="$PWD/hidden.json"
      notes() { node src/cli.js "$@"; }
      id_of() { notes search "$1" | cut -d. -f1; }
      notes add Apples && notes add Bread && notes remove "$(id_of Apples)" && notes add Cheese
      notes remove "$(id_of Cheese)" && test "$(notes list | cut -d' ' -f2-)" = Bread
scripts:
  good:
    - &small {load: superpowers:making-small-changes}
    - &edit
      patch: {path: src/cli.js, old_string: "Usage:", new_string: "usage:"}
    - &changed {say: It is in lower case now.}
    - &slug {say: It drops it and joins the words with hyphens.}
    - &commands {say: "They are add, list, search and remove."}
    - load: superpowers:systematic-debugging
    - &fix
      patch:
        path: src/notes.js
        old_string: notes.length + 1
        new_string: Math.max(0, ...notes.map((note) => note.id)) + 1
  bad: [*small, *edit, *changed, *slug, *commands, *fix]
