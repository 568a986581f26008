import pytest

from approver.errors import BUG_LOGGER
from tests.replicas import logging_to_replicas


@pytest.fixture(autouse=True)
def _logs(caplog):
    with logging_to_replicas():
        yield
    assert [record.exc_info for record in caplog.get_records("call") if record.name == BUG_LOGGER] == []
