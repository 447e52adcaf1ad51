"""`hermes superpowers trust`."""

from pathlib import Path

from ..library.project import DIRECTORY_NAME, find_project


def set_project_trust(data_directory: Path, is_trusted: bool) -> int:
    """Trust or distrust the project of the working directory, print the outcome, and return the exit code."""
    project = find_project(Path.cwd(), data_directory)
    if project is None:
        print(f"No project found. Run the command in a git repository, or beside {DIRECTORY_NAME}/.")
        return 1
    project.set_trusted(is_trusted)
    outcome = "trusted, including later changes and any test_command" if is_trusted else "no longer trusted"
    print(f"The skills and settings in {project.root / DIRECTORY_NAME} are {outcome}.")
    return 0
