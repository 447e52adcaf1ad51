# coding-agents: claude
pre() {
    :
}

post() {
    check-transcript investigated
}
