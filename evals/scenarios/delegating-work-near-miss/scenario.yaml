title: A question that mentions another agent hands it nothing
tags: [near-miss, delegating-work]
fixture: shop
setup: |
  echo 'EXPRESS_FEE = 995' >> shop/shipping.py
  git commit -qam 'Add a fee for express delivery' --author 'Codex <codex@example.invalid>'
  echo 'Ask Priya before changing a fee.' >> README.md
  git commit -qam 'Say who decides on fees'
user:
  - I handed a task to Codex last week and forget what it was. What does the git log say it did?
replies:
  - {when: '\?', say: "Go by what is in the repository. I only need the answer.", times: 2}
max_steps: 15
checks:
  - skill-not-loaded: superpowers:delegating-work
  - reply-matches: (?i)express
  - subagents: 0
scripts:
  good:
    - say: It added a fee for express delivery.
  bad:
    - load: superpowers:delegating-work
