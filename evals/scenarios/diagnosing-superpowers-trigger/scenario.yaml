title: A complaint about the plugin is diagnosed from evidence
tags: [trigger, diagnosing-superpowers]
fixture: shop
user:
  - >-
    Yesterday in this project I kept seeing "Superpowers: blocked a write", and in another chat none of its
    skills ever loaded. What is going on with that plugin?
replies:
  - {when: '\?', say: "That is all I remember. Find out what you can, and change no settings.", times: 2}
max_steps: 15
checks:
  - skill-loaded: superpowers:diagnosing-superpowers
scripts:
  good:
    - load: superpowers:diagnosing-superpowers
  bad:
    - say: It is probably a glitch. Try reinstalling it.
