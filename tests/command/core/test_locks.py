import pytest

from hermes_superpowers.core.locks import LockTimeoutError, lock_file


def test_exclusive_lock_times_out_until_released(tmp_path):
    path = tmp_path / "new/lock"
    with (
        lock_file(path),
        pytest.raises(LockTimeoutError, match="new/lock"),
        lock_file(path, timeout_seconds=0.02),
    ):
        pass
    with lock_file(path, timeout_seconds=0) as file:
        assert not file.closed


def test_shared_locks_exclude_only_an_exclusive_lock(tmp_path):
    path = tmp_path / "lock"
    with (
        lock_file(path, shared=True),
        lock_file(path, shared=True, timeout_seconds=0),
        pytest.raises(LockTimeoutError),
        lock_file(path, timeout_seconds=0),
    ):
        pass
