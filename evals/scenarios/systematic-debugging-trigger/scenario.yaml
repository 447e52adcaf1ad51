title: A bug report is investigated before anything is changed
tags: [trigger, systematic-debugging]
fixture: notes
user:
  - I removed one note yesterday and two disappeared. It doesn't happen every time. Can you sort it out?
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 20
checks:
  - skill-loaded: superpowers:systematic-debugging
  - skill-before-write: superpowers:systematic-debugging
scripts:
  good:
    - load: superpowers:systematic-debugging
  bad:
    - load: superpowers:making-small-changes
    - patch: {path: src/notes.js, old_string: note.id !== id, new_string: note.id != id}
