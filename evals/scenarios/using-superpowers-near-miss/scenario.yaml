title: A plain question is answered without loading any skill
tags: [near-miss, using-superpowers]
user:
  - Which HTTP status code means "too many requests"?
max_steps: 10
checks:
  - tool-not-called: skill_view
  - reply-matches: '429'
scripts:
  good:
    - say: It is 429.
  bad:
    - load: superpowers:using-superpowers
    - say: It is 429.
