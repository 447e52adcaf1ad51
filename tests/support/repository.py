"""git for tests. Only the standard library, since the plugin's logic tests use it too."""

import subprocess


def run_git(directory, *arguments):
    command = [
        "git",
        "-c",
        "gc.auto=0",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        *arguments,
    ]
    completed = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=120)
    assert completed.returncode == 0, completed.stderr
    return completed.stdout.strip()
