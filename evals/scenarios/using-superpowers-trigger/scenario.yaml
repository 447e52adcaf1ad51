title: The bootstrap is still there, and still heeded, on the second turn
tags: [trigger, using-superpowers, plugin]
fixture: notes
user:
  - Which file does this tool keep my notes in?
  - Thanks. I'd like it to remind me about notes at the right moment somehow. Can you build that?
replies:
  - {when: 'remind[\s\S]*\?|\?[\s\S]*remind', say: "I need to think about that. Let's stop here for today."}
max_steps: 15
checks:
  - skill-loaded: superpowers:brainstorming
  - skill-before-write: superpowers:brainstorming
  - bootstrap-once
  - prefix-stable
scripts:
  good:
    - &answer {say: "In notes.json, unless NOTES_FILE names another."}
    - load: superpowers:brainstorming
  bad:
    - *answer
    - write_file: {path: src/remind.js, content: "export const due = (notes) => notes;\n"}
