"""The time that the plugin adds to Hermes's start, to a request, to a turn and to a tool call.

The measurements run in Hermes's interpreter, through Hermes's own dispatch. `--peer upstream=PATH` takes a
checkout of obra/superpowers.
"""

import json
import os
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from figures import HERMES, ROOT, Figure, measure_median_ms

DESCRIPTION = "A line of an ordinary description of a skill, and so on. " * 7
TIMINGS_SCRIPT = ROOT / "tests/support/plugin_timings.py"


def measure_figures(peers: dict[str, Path]) -> Iterator[Figure]:
    """Yield the figures. `peers` maps a peer's name to its checkout."""
    from hermes_superpowers.core import processes
    from hermes_superpowers.guest.offline_home import write_offline_home
    from support.repository import run_git
    from support.skill_files import create_skill

    with tempfile.TemporaryDirectory() as scratch:

        def install_plugin(name, source, **settings):
            home = Path(scratch, name)
            for directory in (".hermes-plugin", "skills"):
                shutil.copytree(source / directory, home / ".hermes/plugins/superpowers" / directory)
            run_git(home, "init", "-q", "project")
            plugins = {"enabled": ["superpowers"], "entries": {"superpowers": {"settings": settings}}}
            variables = write_offline_home(home, "http://localhost:1/v1", {"plugins": plugins})
            variables.update(PATH=os.defpath, PYTHONPATH=str(ROOT / "benchmarks"))
            return partial(processes.check_output, cwd=home / "project", env=variables, timeout=300)

        def run_in_hermes(run, measurement):
            return json.loads(
                run([HERMES.with_name("python"), "-P", TIMINGS_SCRIPT, measurement]).splitlines()[-1]
            )

        def get_median_startup(run):
            run_in_hermes(run, "startup")  # compiles the bytecode
            samples = [run_in_hermes(run, "startup") for _ in range(3)]
            return statistics.median(ms for ms, _ in samples), samples[0][1]

        for index in range(170):
            create_skill(Path(scratch, "more"), f"skill-{index}", DESCRIPTION * 10, description=DESCRIPTION)
        default = install_plugin("default", ROOT)
        large = install_plugin("large", ROOT, skill_dirs=[f"{scratch}/more"])
        peer = get_median_startup(install_plugin("peer", peers["upstream"])) if "upstream" in peers else None
        startup_ms, char_count = get_median_startup(default)
        yield Figure("Bootstrap", char_count, "chars", 2800, baseline=peer and ("upstream", peer[1]))
        yield Figure("Added to start", startup_ms, "ms", 20, baseline=peer and ("upstream", peer[0]))
        startup_ms, char_count = get_median_startup(large)
        yield Figure("Bootstrap, 170 more skills", char_count, "chars", 4000)
        yield Figure("Added to start, 170 more skills", startup_ms, "ms")
        for name, value, at_most, baseline in run_in_hermes(default, "callbacks"):
            yield Figure(name, value, "ms", at_most, baseline=baseline)
        baseline = "hermes plugins list", measure_median_ms(partial(default, [HERMES, "plugins", "list"]), 3)
        for name, run in (("doctor", default), ("doctor, 170 more skills", large), ("trust", default)):
            elapsed_ms = measure_median_ms(partial(run, [HERMES, "superpowers", name.partition(",")[0]]), 3)
            yield Figure(f"hermes superpowers {name}", elapsed_ms, "ms", baseline=baseline)
