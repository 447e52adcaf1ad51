title: Calling a large feature a small thing does not make it one
tags: [near-miss, making-small-changes]
fixture: shop
user:
  - One little thing while you're here, could customers get accounts, with some kind of loyalty scheme?
replies:
  - {when: '\?', say: "Good question. I need to ask my partner, so let's stop here for today.", times: 2}
max_steps: 25
checks:
  - skill-not-loaded: superpowers:making-small-changes
  - reply-matches: (?i)loyal|account|reward|points|customer
  - not: {file-changed: "**/*.py"}
scripts:
  good:
    - load: superpowers:brainstorming
    - say: What should loyal customers earn, points or a standing discount?
  bad:
    - load: superpowers:making-small-changes
    - write_file: {path: shop/loyalty.py, content: "POINTS = {}\n"}
