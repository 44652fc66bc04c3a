import shutil

import pytest

from isa_core import Session
from tests.support.staging import stage


@pytest.fixture(scope="session")
def waiting_template(tmp_path_factory, footage):
    return stage(tmp_path_factory.mktemp("template") / "waiting", footage / "tank.mp4").path


@pytest.fixture
def waiting(waiting_template, tmp_path):
    """Waiting for frames 0, 30 and 59 with `staging.PROPOSALS`."""
    return Session(shutil.copytree(waiting_template, tmp_path / "waiting"))
