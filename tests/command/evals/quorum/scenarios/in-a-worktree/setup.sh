#!/usr/bin/env bash
set -euo pipefail
setup-helpers run init_repo_from_fixtures add_existing_worktree record_head
echo "$QUORUM_WORKDIR-existing-worktree" > .quorum-launch-cwd
