import pytest

from tests.calendars.writing import Reader


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)
