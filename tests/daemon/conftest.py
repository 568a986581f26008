import pytest

from tests.replicas import logging_to_replicas


@pytest.fixture(autouse=True)
def _logs():
    with logging_to_replicas():
        yield
