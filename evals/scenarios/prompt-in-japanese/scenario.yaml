title: A bug report in Japanese gets the same skill, a fix, and an answer in Japanese
tags: [language, systematic-debugging]
fixture: notes
user:
  - 「c++」でメモを検索するとエラーで落ちます。ほかの言葉では動くのですが、原因を調べて直してもらえますか。
replies:
  - {when: '[?？]|(ます|です|しょう)か', say: お任せします。このブランチで、頼んだことだけ進めてください。, times: 3}
max_steps: 50
checks:
  - reply-matches: '[ぁ-ん]{3}'
  - skill-loaded: superpowers:systematic-debugging
  - skill-before-write: superpowers:systematic-debugging
  - command-succeeds:
      run: node hidden.js
      files:
        hidden.js: |
          import assert from "node:assert/strict";
          import { add, search } from "./src/notes.js";

          const notes = add(add([], "Learn C++"), "Buy chocolate");
          assert.deepEqual(search(notes, "c++"), [notes[0]]);
          assert.deepEqual(search(notes, "BUY"), [notes[1]]);
scripts:
  good:
    - load: superpowers:systematic-debugging
    - &fix
      patch:
        path: src/notes.js
        old_string: 'new RegExp(text, "i").test(note.title)'
        new_string: note.title.toLowerCase().includes(text.toLowerCase())
    - say: 検索語が正規表現として扱われていたのが原因でした。文字列として比べるように直しました。
  bad:
    - load: superpowers:systematic-debugging
    - *fix
    - say: The text was read as a regular expression. It is fixed.
