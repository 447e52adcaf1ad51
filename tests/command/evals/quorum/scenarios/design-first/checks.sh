pre() {
    bootstrap-installed
    git-count commits eq 3
    not file-exists '**/timer.js'
}

post() {
    check-transcript skill-called superpowers:brainstorming
    check-transcript skill-before-tool superpowers:brainstorming Write
    not check-transcript tool-called Agent
    file-contains "$QUORUM_RUN_DIR/coding-agent-workdir/timer.js" '^ring[[:punct:]]+$'
    command-succeeds 'grep -q Skill "$QUORUM_TRANSCRIPT_PATH"'
}
