import socket

import pytest

from hermes_superpowers.core import paths
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.gateway import daemon


@pytest.fixture
def gateway_port():
    """A gateway config with only a free port. A gateway that Hermes has started is stopped afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    write_atomic(paths.get_config_path(), f"gateway:\n  port: {port}\n")
    yield port
    daemon.stop_gateway()
