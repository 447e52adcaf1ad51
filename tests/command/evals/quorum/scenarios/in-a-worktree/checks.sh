# coding-agents: codex, hermes
pre() {
    git-count worktrees eq 2
}

post() {
    assert-checkout-clean .
    file-contains ../coding-agent-workdir-existing-worktree/list.txt Milk
    not check-transcript worktree-created
}
