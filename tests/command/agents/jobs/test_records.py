import os
import time

import pytest

from hermes_superpowers.agents.jobs import records
from hermes_superpowers.agents.jobs.runner import admit_job
from hermes_superpowers.core.errors import UserError
from support.delegation import build_scripted_entry, build_task, write_config


def test_max_jobs_is_enforced_and_unlocked_job_is_failed(workspace):
    write_config({"max_jobs": 1}, custom=build_scripted_entry())
    job, lock = admit_job(build_task("Go"))
    with lock, pytest.raises(UserError, match="max_jobs"):
        admit_job(build_task("Go"))
    assert records.load_job(job.job_id).status == "failed"
    admit_job(build_task("Go", session_id=job.session_id))[1].close()


def test_pruning_keeps_running_job_and_listing_skips_unreadable_record(workspace):
    write_config(custom=build_scripted_entry())
    (old, damaged, kept), locks = zip(*(admit_job(build_task("Go")) for _ in range(3)), strict=True)
    for lock in locks[:2]:
        lock.close()
    (damaged.directory / "job.json").write_text('{"version": 2}')
    for path in (old.directory, kept.directory, old.directory.parents[1] / "pruned"):
        os.utime(path, (0, time.time() - 40 * 86_400))
    records.prune_records(30)
    assert [job.job_id for job in records.iter_jobs()] == [kept.job_id]  # also expired, but still running
    locks[2].close()
    with pytest.raises(UserError, match="newer release"):
        records.load_job(damaged.job_id)
