import pytest


@pytest.fixture(autouse=True)
def _decoding_once(decoding_once):
    pass
