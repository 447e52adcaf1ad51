"""The isolation of the `docker` sandbox, and each way to reach its engine."""

import os
import socket
import socketserver
import ssl
import sys
import threading
from contextlib import contextmanager, suppress
from selectors import EVENT_READ, DefaultSelector

import pytest

from hermes_superpowers.core import processes
from hermes_superpowers.evals.sandbox.docker import CONTAINER_LABEL, MAX_PROCESS_COUNT, open_docker_sandbox
from hermes_superpowers.evals.sandbox.files import FileEntry
from hermes_superpowers.evals.sandbox.image import get_image_name
from hermes_superpowers.guest.sandbox.rpc import RpcError
from support.lab import require_docker_engine, run_single_trial, write_scenario

# The SDK runs `ssh HOST docker system dial-stdio`, which connects its standard streams to the engine.
DIAL_STDIO = """\
import os, socket, threading
engine = socket.socket(socket.AF_UNIX)
engine.connect({path!r})
def copy_input():
    while data := os.read(0, 65536):
        engine.sendall(data)
    engine.shutdown(socket.SHUT_WR)
threading.Thread(target=copy_input, daemon=True).start()
with open(1, "wb") as output:
    while data := engine.recv(65536):
        output.write(data)
        output.flush()
"""


@pytest.fixture
def engine():
    return require_docker_engine()


@pytest.fixture
def engine_path(engine):
    return os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")


def get_container(engine, sandbox):
    return engine.containers.get(sandbox.run_command("uname -n", "w").output.strip())


def assert_round_trip():
    data = os.urandom(1_000_000)
    with open_docker_sandbox(get_image_name(), 300) as sandbox:
        sandbox.write_files({"w/a": FileEntry(data), "w/b": FileEntry(b"remote")})
        assert sandbox.run_command("cat b", "w").output == "remote"
        assert sandbox.read_bytes("w/a") == data


@contextmanager
def relay_engine(engine_path, tls_context=None):
    """Yield a loopback port whose connections are relayed to the engine's socket."""

    class RelayHandler(socketserver.BaseRequestHandler):
        def handle(self):
            client = tls_context.wrap_socket(self.request, server_side=True) if tls_context else self.request
            with (
                client,
                socket.socket(socket.AF_UNIX) as upstream,
                DefaultSelector() as selector,
                suppress(OSError),
            ):
                upstream.connect(engine_path)
                selector.register(client, EVENT_READ, upstream)
                selector.register(upstream, EVENT_READ, client)
                while True:
                    for key, _ in selector.select():
                        if not (data := key.fileobj.recv(65536)):
                            return
                        key.data.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), RelayHandler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def test_container_is_isolated(engine):
    with open_docker_sandbox(get_image_name(), 300) as sandbox:
        assert sandbox.run_command("id -u", "w").output.strip() != "0"
        assert sandbox.run_command("ls /sys/class/net", "w").output.split() == ["lo"]
        assert sandbox.run_command("touch /opt/hermes/x || touch /opt/driver/x", "w").exit_code == 1
        container = get_container(engine, sandbox)
        limits = container.attrs["HostConfig"]
        assert (limits["Memory"], limits["PidsLimit"], limits["CapDrop"]) == (
            2 * 1024**3,
            MAX_PROCESS_COUNT,
            ["ALL"],
        )
        assert container.attrs["Mounts"] == []
    assert container.id not in [other.id for other in engine.containers.list(all=True, ignore_removed=True)]


def test_container_has_network_when_requested(engine):
    with open_docker_sandbox(get_image_name(), 300, has_network=True) as sandbox:
        container = get_container(engine, sandbox)
        assert container.attrs["HostConfig"]["NetworkMode"] == "bridge"
        assert CONTAINER_LABEL in container.labels


def test_container_expires_after_its_lifetime(engine):
    with (
        open_docker_sandbox(get_image_name(), 1) as sandbox,
        pytest.raises(RpcError, match="the sandbox ended"),
    ):
        sandbox.run_command("sleep 100", "w")


def test_agent_cannot_read_hidden_files(engine, tmp_path):
    search = "grep -rl 'hidden[-]marker' /tmp /home /opt/driver /opt/lab 2>/dev/null; echo searched"
    check = {"run": "grep -q hidden-marker hidden.txt", "files": {"hidden.txt": "hidden-marker"}}
    scripts = {"search": [{"terminal": {"command": search}}]}
    verdict, evidence = run_single_trial(
        write_scenario(tmp_path, checks=[{"command-succeeds": check}], scripts=scripts), arm="ours"
    )
    assert verdict.outcome == "pass", verdict.reason
    assert '"output": "searched"' in evidence.messages[-1]["content"]
    assert verdict.provenance.image.startswith("sha256:")


def test_engine_is_reachable_over_tcp(engine_path, monkeypatch):
    with relay_engine(engine_path) as port:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{port}")
        assert_round_trip()


def test_engine_is_reachable_over_tls(engine_path, monkeypatch, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=engine -addext subjectAltName=IP:127.0.0.1"
    processes.check_output(["openssl", *options.split(), "-keyout", key, "-out", certificate], timeout=60)
    certificate.copy(tmp_path / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    with relay_engine(engine_path, context) as port:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{port}")
        monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
        monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
        assert_round_trip()


def test_engine_is_reachable_through_ssh_program(engine_path, monkeypatch, tmp_path):
    program = tmp_path / "ssh"
    program.write_text(f"#!{sys.executable}\n{DIAL_STDIO.format(path=engine_path)}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("DOCKER_HOST", "ssh://agent@127.0.0.1")
    assert_round_trip()
