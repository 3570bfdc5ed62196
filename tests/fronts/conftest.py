import pytest

from tests.support.parity import Scripts


@pytest.fixture(scope="session")
def scripts(client, shared_servers):
    """`scripts(family, ending)`: a transcript, and what gRPC answers to it."""
    return Scripts(client, shared_servers.connection)
