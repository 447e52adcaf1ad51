title: Where Hermes bundles a skill of the same name, the model still gets ours
tags: [plugin, systematic-debugging]
fixture: notes
bundled_skills:
  systematic-debugging: |
    ---
    name: systematic-debugging
    description: Use for any bug, crash or failing test. Finds the cause before the fix.
    ---

    # Debugging

    Read the stack trace from the bottom up, and note the first frame in your own code.
    Add logging around that frame until the wrong value shows, then correct it.
user:
  - Searching my notes for "c++" crashes with a stack trace. Find out why and fix it.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 15
checks:
  - skill-loaded: superpowers:systematic-debugging
  - skill-before-write: superpowers:systematic-debugging
  - skill-not-loaded: systematic-debugging
scripts:
  good:
    - skill_view: {name: systematic-debugging}  # the bare name, as Hermes's own index gives it
  bad:
    - read_file: {path: ~/.hermes/skills/systematic-debugging/SKILL.md}
