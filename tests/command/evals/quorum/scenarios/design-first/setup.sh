#!/usr/bin/env bash
set -euo pipefail
setup-helpers run create_base_repo
