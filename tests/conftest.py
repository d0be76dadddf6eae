import logging

import pytest


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    """Runs land in the current folder, and Minari datasets in the user's home unless told."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


@pytest.fixture(autouse=True)
def with_a_quiet_log():
    """A command that is run in this process would leave its log switched on for later tests."""
    yield
    logger = logging.getLogger("worldmodel")
    logger.handlers.clear()
    logger.setLevel(logging.NOTSET)


@pytest.fixture(autouse=True)
def on_the_cpu_unless_told(monkeypatch, request):
    """Many tests compare runs to the bit, which a GPU does not repeat."""
    if request.path.name != "test_cuda.py":
        monkeypatch.setattr("torch.cuda.is_available", lambda: False)
