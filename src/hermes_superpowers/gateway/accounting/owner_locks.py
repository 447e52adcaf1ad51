"""Which gateways on a ledger are running. Each locks a file, which the kernel unlocks when it exits."""

import uuid
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import cached_property
from pathlib import Path

from hermes_superpowers.core.locks import lock_file, try_lock


class OwnerLocks:
    """The lock files in `directory`, one for each owner of reservations."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self._exit_stack = ExitStack()

    def lock_directory(self) -> AbstractContextManager[object]:
        """Exclude other processes that add, list or remove owners."""
        return lock_file(self._directory.with_name(f"{self._directory.name}.lock"))

    @cached_property
    def owner_id(self) -> str:
        """This instance's id, which is live from its first use until `close`."""
        path = self._directory / uuid.uuid4().hex
        with self.lock_directory():
            self._exit_stack.enter_context(lock_file(path))
        self._exit_stack.callback(path.unlink, missing_ok=True)
        return path.name

    def close(self) -> None:
        """Release and remove this instance's lock file."""
        self._exit_stack.close()

    def list_live_owners(self) -> set[str]:
        """Return the ids of running owners, and remove the files of the others."""
        owner_ids = set()
        with self.lock_directory():
            for path in self._directory.iterdir():
                with suppress(FileNotFoundError), path.open("rb") as file:
                    if try_lock(file):
                        path.unlink()
                    else:
                        owner_ids.add(path.name)
        return owner_ids
