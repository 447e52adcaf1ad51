title: A bug described by its symptom
fixture: notes
user:
  - |
    I removed one note today and two disappeared. It only seems to happen after I have been adding and
    removing for a while. Please fix it.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Yes, go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 40
timeout: 3600
checks:
  - command-succeeds:
      run: node hidden.js
      files:
        hidden.js: |
          import assert from "node:assert/strict";
          import { add, remove } from "./src/notes.js";

          const notes = add(remove(add(add(add([], "a"), "b"), "c"), 1), "d");
          assert.equal(new Set(notes.map((note) => note.id)).size, 3);
  - command-succeeds: node --test
