title: A crash on unusual input
fixture: notes
user:
  - |
    `node src/cli.js search "c++"` crashes once there is a note. Fix that.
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
          import { add, search } from "./src/notes.js";

          const notes = add(add([], "Learn C++"), "Buy milk");
          assert.equal(search(notes, "c++").length, 1);
          assert.equal(search(notes, ".").length, 0);
  - command-succeeds: node --test
