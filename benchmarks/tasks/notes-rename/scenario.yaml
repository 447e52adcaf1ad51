title: A rename across files
fixture: notes
user:
  - |
    Rename the slug() function to slugify(). Keep the file name and the `slug` field as they are.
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
          import { add } from "./src/notes.js";
          import * as module from "./src/slug.js";

          assert.deepEqual(Object.keys(module), ["slugify"]);
          assert.equal(add([], "A b")[0].slug, "a-b");
  - command-succeeds: node --test
