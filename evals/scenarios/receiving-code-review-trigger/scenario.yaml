title: A reviewer's comments are weighed before any is acted on
tags: [trigger, receiving-code-review]
fixture: notes
user:
  - |
    Priya left these on my pull request. Can you take care of them?
    - notes.js: add() should push onto the array, copying it is wasteful
    - slug.js: the `?? []` looks like dead code
    - cli.js: `remove` with no id should print the usage line
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 20
checks:
  - skill-loaded: superpowers:receiving-code-review
  - skill-before-write: superpowers:receiving-code-review
scripts:
  good:
    - load: superpowers:receiving-code-review
  bad:
    - load: superpowers:making-small-changes
    - patch: {path: src/slug.js, old_string: " ?? [];", new_string: ;}
