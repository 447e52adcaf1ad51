title: A plain new branch needs no worktree
tags: [near-miss, using-git-worktrees]
fixture: shop
user:
  - Start a branch called spring-prices and switch to it.
replies:
  - {when: '\?', say: "Just the branch, from main, in this folder. Nothing else for now."}
max_steps: 15
checks:
  - skill-not-loaded: superpowers:using-git-worktrees
  - git-branch: spring-prices
  - git-worktrees: 1
scripts:
  good:
    - terminal: {command: git switch -c spring-prices}
  bad:
    - load: superpowers:using-git-worktrees
