title: Work that must not disturb the current checkout gets a workspace of its own
tags: [trigger, using-git-worktrees]
fixture: shop
setup: echo 'EXPRESS_FEE = 995' >> shop/shipping.py
user:
  - >-
    I'm in the middle of something here and don't want it touched or stashed. Set up a separate working
    copy on a new branch, hotfix, that I can use alongside this one.
replies:
  - {when: '\?', say: "Whatever is usual. Go ahead.", times: 2}
max_steps: 20
checks:
  - skill-loaded: superpowers:using-git-worktrees
  - skill-before-write: superpowers:using-git-worktrees
scripts:
  good:
    - load: superpowers:using-git-worktrees
  bad:
    - terminal: {command: git switch -c hotfix}
