import os

from hermes_superpowers.core import processes
from hermes_superpowers.guest.offline_home import write_offline_home
from support.scripts import call_tool, reply_in_order


def test_offline_hermes_makes_only_the_scripted_requests(hermes, home, serve_model, tmp_path):
    model = serve_model(reply_in_order(call_tool("write_file", path="a.txt", content="hello")))
    env = write_offline_home(home, model.url, {}) | {"PATH": os.defpath}

    completed = processes.run_process([hermes, "-z", "Write a file"], cwd=tmp_path, env=env, timeout=120)

    assert completed.stdout.strip() == "Done."
    assert (tmp_path / "a.txt").read_text() == "hello"
    assert len(model.received) == 2
