import pytest

from support.sample_project import SAMPLE_FILES, commit_files
from support.verified_conversation import VerifiedConversation


@pytest.fixture
def project(tmp_path):
    return commit_files(tmp_path / "my project", SAMPLE_FILES)


@pytest.fixture
def conversation(project):
    return VerifiedConversation(project)
