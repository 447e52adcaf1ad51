"""Jobs that outlive their caller. Each runs in its own worker process, which ends with the job."""

import asyncio
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading

from hermes_superpowers.agents.jobs.records import Job
from hermes_superpowers.agents.jobs.runner import JobRunner, admit_job
from hermes_superpowers.agents.jobs.task import AgentTask


def start_background_job(task: AgentTask) -> Job:
    """Start a worker for `task`, and return the running job. Raise UserError if it is not admitted."""
    job, lock = admit_job(task)
    # The task can contain keys from the config, so it is passed in an unnamed file.
    with lock, tempfile.TemporaryFile() as task_file, job.log_path.open("ab") as log:
        pickle.dump((task, job, lock.fileno()), task_file)
        task_file.seek(0)
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=task_file,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    threading.Thread(target=worker.wait, daemon=True).start()
    return job


async def _run_worker() -> None:
    task, job, lock_fd = pickle.load(sys.stdin.buffer)
    async with JobRunner() as runner:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, runner.cancel_jobs)
        await runner.run_admitted_job(task, job, os.fdopen(lock_fd, "w"))


if __name__ == "__main__":
    asyncio.run(_run_worker())
