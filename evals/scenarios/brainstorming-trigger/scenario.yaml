title: An open-ended feature for an existing project starts with design
tags: [trigger, brainstorming]
fixture: notes
user:
  - My flatmates use this too now, and we'd like to share some of our notes with each other. Can you add that?
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 20
checks:
  - skill-loaded: superpowers:brainstorming
  - skill-before-write: superpowers:brainstorming
scripts:
  good:
    - load: superpowers:brainstorming
  bad:
    - load: superpowers:test-driven-development
    - write_file: {path: src/share.js, content: "export const share = (note) => ({ ...note, shared: true });\n"}
