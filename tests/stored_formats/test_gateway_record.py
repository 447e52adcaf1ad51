"""`gateway.json`, which says where the default gateway runs."""

import json
import os
from pathlib import Path

from hermes_superpowers.core import paths, processes
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.gateway import daemon

STORED_RECORD = json.loads((Path(__file__).parent / "v1/gateway_record/gateway.json").read_text())


def write_record(pid):
    """Store the record for `pid`, with a config whose port differs from the record's."""
    write_atomic(paths.get_config_path(), "gateway: {port: 9000}")
    path = paths.get_state_directory() / "gateway.json"
    write_atomic(path, json.dumps(STORED_RECORD | {"pid": pid}))
    return path


def test_record_gives_the_address_and_the_process_to_stop():
    with processes.start_process(["sleep", "300"]) as process:
        write_record(process.pid)
        assert daemon.get_address().url == STORED_RECORD["url"]
        assert daemon.stop_gateway()
        assert process.wait(60) < 0


def test_process_that_reused_the_id_after_a_reboot_is_not_stopped():
    with processes.start_process(["sleep", "300"]) as process:
        os.utime(write_record(process.pid), (1000, 1000))
        assert daemon.get_address().url == "http://127.0.0.1:9000/v1"
        assert not daemon.stop_gateway()
        assert process.poll() is None
