"""Runs trials from tests."""

import docker
import pytest
import yaml

from hermes_superpowers.evals.runs.arms import parse_arms
from hermes_superpowers.evals.runs.create import create_run
from hermes_superpowers.evals.runs.models import ModelSelection
from hermes_superpowers.evals.runs.scheduler import execute_run
from hermes_superpowers.evals.sandbox import image
from hermes_superpowers.evals.scenarios import catalog


def write_scenario(directory, name="case", **fields):
    """Write a minimal scenario with `fields` to `directory/name`, and return the path of its file."""
    path = directory / name / "scenario.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    defaults = {"title": "A case", "user": ["Go"], "checks": [{"max-steps": 100}]}
    path.write_text(yaml.safe_dump(defaults | fields, sort_keys=False, allow_unicode=True), encoding="utf-8")
    return path


def run_single_trial(source, hermes=None, arm="none", settings=(), models=None, **options):
    """Run one trial of `source`, in Docker if `hermes` is None, and return its verdict and evidence."""
    run = create_run(
        catalog.load_scenarios([str(source)]),
        parse_arms([arm], settings),
        models or ModelSelection(),
        notify=print,
        sandbox="local" if hermes else "docker",
        hermes=hermes,
        **options,
    )
    [verdict] = execute_run(run, 1, lambda _: None)
    return verdict, run.load_evidence(verdict.trial_id)


def require_docker_engine():
    """Return a Docker client. Skip the test if there is no engine, or the lab's image is not built."""
    if not image.is_engine_available():
        pytest.skip("no Docker engine is available")
    client = docker.from_env()
    if not client.images.list(image.get_image_name()):
        pytest.skip("the lab's image is not built: run `superpowers eval image`")
    return client
