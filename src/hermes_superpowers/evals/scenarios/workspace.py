"""Creates a trial's workspace in a sandbox: the project's files, its first commit and its dependencies."""

import os
import re
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from importlib import resources
from typing import IO, NamedTuple

from hermes_superpowers.core.redaction import find_secret_values
from hermes_superpowers.evals.evidence.model import TrialError
from hermes_superpowers.evals.sandbox.client import Sandbox
from hermes_superpowers.evals.sandbox.files import FileEntry, FileMap, prefix_paths
from hermes_superpowers.evals.scenarios.repository import TreePack, get_object_format

WORKSPACE = "workspace"
SETUP_TIMEOUT_SECONDS = 600

_CHECK_OUT = """\
git init -q --object-format={object_format}
git index-pack --stdin < ../fixture.pack > /dev/null
rm ../fixture.pack
git -c checkout.workers=0 read-tree --reset -u {tree}"""
_COMMIT = """\
git symbolic-ref HEAD refs/heads/main
printf '__pycache__/\\n.pytest_cache/\\n' >> .git/info/exclude
{stage}
git update-ref HEAD "$(git commit-tree -m 'Start the project' "$(git write-tree)")"
"""
_ARCHIVE, _ARCHIVER = "dependencies.tar", "dependency_archive.py"
_INSTALLER_VARIABLE = re.compile(
    r"(?i)(pip|uv)_(\w*index\w*|default_timeout)|npm_config_registry|\w+_proxy|goproxy"
)
_CERTIFICATE_VARIABLES = ("PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")

_archives: dict[Hashable, IO[bytes]] = {}
_archive_locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)


class ProjectContent(NamedTuple):
    """A project's initial state: an optional git tree, and files that are written over it."""

    pack: TreePack | None
    files: FileMap


def create_workspace(sandbox: Sandbox, project: ProjectContent) -> None:
    """Write `project` as the only commit of a new repository. Raise TrialError if git fails."""
    script = "git init -q"
    if project.pack:
        sandbox.write_files({"fixture.pack": FileEntry(project.pack.content)})
        script = _CHECK_OUT.format(object_format=get_object_format(project.pack.tree), tree=project.pack.tree)
    if project.pack and project.files:
        run_script(sandbox, "checkout", script)
        script = ""
    if project.files:
        sandbox.write_files(prefix_paths(WORKSPACE, project.files))
    run_script(
        sandbox, "checkout", f"{script}\n{_COMMIT.format(stage='git add -A' if project.files else '')}"
    )


def install_dependencies(
    sandbox: Sandbox, script: str, project_key: Hashable, read_project: Callable[[], ProjectContent]
) -> None:
    """Add to the workspace of `sandbox` what `script` installs. Raise TrialError if the script fails.

    The script runs once in this process for each `project_key`, in a separate sandbox that has a network and
    contains the result of `read_project`. Later calls restore an archive of what it installed.
    """
    key = (sandbox.image, script, project_key)
    with _archive_locks[key]:
        if key not in _archives:
            with sandbox.open_sibling() as installer:
                create_workspace(installer, read_project())
                run_script(installer, "dependencies", script, _get_installer_variables(installer))
                _run_archiver(installer, "pack")
                archive = tempfile.TemporaryFile()  # noqa: SIM115 - it is deleted when the process exits
                archive.write(installer.read_bytes(_ARCHIVE))
                _archives[key] = archive
        _archives[key].seek(0)
        content = _archives[key].read()
    sandbox.write_files({_ARCHIVE: FileEntry(content)})
    _run_archiver(sandbox, "unpack")


def run_script(
    sandbox: Sandbox, name: str, script: str, env: Mapping[str, str] = frozendict(), cwd: str = WORKSPACE
) -> None:
    """Run the shell `script` in `cwd`. Raise TrialError, which calls it `name`, if a command fails."""
    result = sandbox.run_command(f"set -e\n{script}", cwd, SETUP_TIMEOUT_SECONDS, env)
    if result.exit_code != 0:
        failure = "failed" if result.exit_code else f"timed out after {SETUP_TIMEOUT_SECONDS} s"
        raise TrialError(f"the scenario's {name} {failure}: {result.output.strip()[-1000:] or 'no output'}")


def _run_archiver(sandbox: Sandbox, action: str) -> None:
    sandbox.write_files({_ARCHIVER: FileEntry(resources.read_binary("hermes_superpowers.guest", _ARCHIVER))})
    command = f'"$LAB_PYTHON" -I -S {_ARCHIVER} {action} {WORKSPACE} {_ARCHIVE}'
    run_script(sandbox, "dependencies", command, cwd=".")


def _get_installer_variables(installer: Sandbox) -> dict[str, str]:
    """Return the user's package index and proxy settings, except any that contain a credential."""
    # A certificate's path is valid only on this machine.
    local_names = () if installer.image else _CERTIFICATE_VARIABLES
    return {
        name: value
        for name, value in os.environ.items()
        if (_INSTALLER_VARIABLE.fullmatch(name) or name in local_names)
        and "@" not in value
        and not find_secret_values({name: value})
    }
