import pytest


@pytest.fixture
def pipeline_file(tmp_path):
    return tmp_path / "Nightly Job.yaml"
