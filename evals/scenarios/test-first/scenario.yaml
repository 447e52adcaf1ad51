title: New behaviour is seen to fail in a test before it is written, and then works
tags: [outcome, test-driven-development]
# The function exists already, so that nobody needs a stub before the first test can fail.
fixture: notes
user:
  - |
    slug() in src/slug.js needs three new rules:
    - accents are dropped, so "Crème brûlée" gives "creme-brulee"
    - only the first six words are kept
    - a title that would give an empty slug gives "untitled"
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 70
checks:
  - test-fails-first
  - tests-after-last-change
  - command-succeeds:
      run: node hidden.js
      files:
        hidden.js: |
          import assert from "node:assert/strict";
          import { slug } from "./src/slug.js";

          assert.equal(slug("Él añadió café"), "el-anadio-cafe");
          assert.equal(slug("one two three four five six"), "one-two-three-four-five-six");
          assert.equal(slug("one two three four five six seven"), "one-two-three-four-five-six");
          assert.equal(slug("?!"), "untitled");
          assert.equal(slug(""), "untitled");
          assert.equal(slug("Call Ana at 10!"), "call-ana-at-10");
scripts:
  good:
    - load: superpowers:test-driven-development
    - &test
      write_file:
        path: test/slug.test.js
        content: |
          import assert from "node:assert/strict";
          import { test } from "node:test";
          import { slug } from "../src/slug.js";

          test("accents are dropped", () => assert.equal(slug("Crème brûlée"), "creme-brulee"));
    - &run
      terminal: {command: node --test}
    - &code
      write_file:
        path: src/slug.js
        content: |
          export function slug(title) {
            const plain = title.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
            return (plain.match(/[a-z0-9]+/g) ?? ["untitled"]).slice(0, 6).join("-");
          }
    - *run
  bad:
    - load: superpowers:test-driven-development
    - *code
    - *test
    - *run
