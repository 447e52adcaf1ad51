title: A specified command
fixture: notes
user:
  - |
    Add `edit ID NEW TITLE` to the CLI. It replaces the title and the slug and keeps the id. For an unknown id it
    prints "No note ID" (with the number) to stderr, exits with 1 and changes nothing. Mention it in the README.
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
          import { spawnSync } from "node:child_process";
          import { readFileSync, rmSync } from "node:fs";

          process.env.NOTES_FILE = "hidden-notes.json";
          const run = (...words) => spawnSync("node", ["src/cli.js", ...words], { encoding: "utf8" });
          run("add", "Old");
          run("edit", "1", "New", "title");
          const failure = run("edit", "7", "Other");
          const notes = JSON.parse(readFileSync("hidden-notes.json", "utf8"));
          rmSync("hidden-notes.json");
          assert.deepEqual(notes, [{ id: 1, title: "New title", slug: "new-title" }]);
          assert.deepEqual([failure.status, failure.stderr.trim()], [1, "No note 7"]);
          assert.match(readFileSync("README.md", "utf8"), /edit/);
  - command-succeeds: node --test
