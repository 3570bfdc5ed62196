import pytest

from tests.support.http_front import HttpFront
from tests.support.parity import Scripts
from tests.support.servers import Servers


@pytest.fixture(scope="session")
def scripts(client, shared_servers):
    """`scripts(family, ending)`: a transcript, and what gRPC answers to it."""
    return Scripts(client, shared_servers.connection)


@pytest.fixture(scope="session")
def front(shared_servers, tmp_path_factory):
    """The HTTP server, with a token, for all tests that do not stop or reconfigure it."""
    with Servers(tmp_path_factory.mktemp("http")) as servers:
        servers.oracle = shared_servers.oracle
        yield HttpFront(servers)
