"""Runs the default gateway in the background until the last Hermes that needs it has exited."""

import fcntl
import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.gateway import daemon


def serve_in_background(port: int, lock_path: Path) -> None:
    """Detach, and serve on `port` for as long as any process has a shared lock on `lock_path`.

    The caller reads stderr until EOF, which comes once the gateway listens or has failed.
    """
    if os.fork():
        os._exit(0)
    os.setsid()  # Ctrl-C in one Hermes must not end the calls of another
    os.chdir("/")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    # Never closed: a Hermes that starts during the shutdown waits until the port is free.
    lock_fd = os.open(lock_path, os.O_RDONLY)
    with suppress(KeyboardInterrupt), daemon.serve_default_gateway(port):
        log_fd = os.open(lock_path.with_suffix(".log"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        os.dup2(log_fd, sys.stdout.fileno())
        os.dup2(log_fd, sys.stderr.fileno())
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        fcntl.flock(lock_fd, fcntl.LOCK_EX)


if __name__ == "__main__":
    try:
        serve_in_background(int(sys.argv[1]), Path(sys.argv[2]))
    except UserError as error:
        sys.exit(str(error))
