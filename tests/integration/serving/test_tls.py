import json
import ssl
import subprocess
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives import serialization
from structlog.testing import capture_logs

from slotproof import Client, MCPAction, MCPEnvClient, SlotproofError
from slotproof._client import exams
from slotproof._transport.tls import channel_credentials
from slotproof_common.server import logs
from slotproof_common.server.certificate import load_certificate
from tests.support.meetings import check, sloped, sloped_json, submit
from tests.support.servers import TOKEN, wait_until
from tests.support.serving import FREE, Certificates, Serve
from tests.support.toolchains import require_installed


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Saved as an editor on Windows saves them."""
    made = Certificates(tmp_path_factory.mktemp("pem"), "127.0.0.1")
    for path in (made.ca, made.cert, made.key):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    return made


@pytest.fixture(scope="module")
def served(files, tmp_path_factory):
    """The server is given no authority, so its own hops cannot be relying on the certificate."""
    ports = [f"--{name}={FREE}" for name in ("listen", "oracle", "http", "metrics")]
    variables = {"SLOTPROOF_TLS_CERT": str(files.cert), "SLOTPROOF_TLS_KEY": str(files.key)}
    folder = tmp_path_factory.mktemp("tls")
    with Serve(folder, *ports, "--replicas=1", last="http", variables=variables) as serve:
        yield serve


@pytest.fixture
def trusting(files, monkeypatch):
    monkeypatch.setenv("SLOTPROOF_TLS_CA", str(files.ca))


def failure_to_reach(address):
    """By gRPC or by WebSocket, as the address says."""

    def reach():
        if address.startswith("http"):
            MCPEnvClient(address, token=TOKEN).reset()
        with Client(env=address, token=TOKEN) as client:
            client.get_episode("none")

    with pytest.raises(SlotproofError, match="cannot reach") as raised:
        reach()
    return raised.value.message


@pytest.mark.usefixtures("trusting")
def test_both_services_are_reached_at_the_printed_addresses(served):
    schemes = {name: address.partition("://")[0] for name, address in served.addresses.items()}
    assert schemes == {"oracle": "tls", "env": "tls", "http": "https", "metrics": "https"}
    with Client(**served.connection) as client:
        opened = client.create_episode(sloped())
        client.join(opened.token).turn([check("10:00"), submit("11:00")])
        assert client.get_episode(opened.episode_id).reward == pytest.approx(0.8)
        assert client.solve(sloped()).best_score == pytest.approx(0.8)


@pytest.mark.usefixtures("trusting")
def test_the_http_front_and_its_urls_use_tls(served, files, standalone_cli):
    base = served.addresses["http"]
    with MCPEnvClient(base, token=TOKEN) as env:
        env.reset(task=sloped_json())
        assert not env.step(MCPAction(action_type="ListToolsAction")).done
        assert env.state().mcp_url.startswith(f"{base}/mcp/")
    variables = {"SLOTPROOF_ENV": served.addresses["env"], "SLOTPROOF_TOKEN": TOKEN}
    tasks = standalone_cli.write("tasks.jsonl", sloped_json())
    line = standalone_cli("exam", "open", tasks, "--json", variables=variables).json
    assert (line["address"], line["url"]) == (
        served.addresses["env"],
        f"{base}/mcp/{line['token']}",
    )
    with files.http_client() as http:
        listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        accept = {"Accept": "application/json, text/event-stream"}
        assert "submit_window" in http.post(line["url"], json=listing, headers=accept).text
        operator = {"Authorization": f"Bearer {TOKEN}"}
        assert (
            "CreateExam"
            in http.get(f"{served.addresses['metrics']}/metrics", headers=operator).text
        )


def test_a_url_for_every_interface_takes_its_host_from_the_episode_services_address():
    assert exams.base_url("https://0.0.0.0:80", "tls://a.example:1") == "https://a.example:80"
    assert exams.base_url("[::]:80", "[::1]:1,[::1]:2") == "http://[::1]:80"


def test_the_systems_roots_are_trusted_by_default(served, files, monkeypatch, tmp_path):
    (tmp_path / "roots.pem").write_text(files.ca.read_text("utf-8-sig"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
    with Client(**served.connection) as client:
        assert client.create_episode(sloped()).token
    with MCPEnvClient(served.addresses["http"], token=TOKEN) as env:
        assert not env.reset(task=sloped_json()).done


@pytest.mark.parametrize("name", ["env", "http"])
def test_a_failed_handshake_says_what_to_do(served, files, monkeypatch, name):
    address = served.addresses[name]
    assert "not trusted, so set SLOTPROOF_TLS_CA" in failure_to_reach(address)
    monkeypatch.setenv("SLOTPROOF_TLS_CA", str(files.ca))
    # gRPC reports one address's failure, and that may be ::1, where nothing listens.
    misnamed = address.replace("127.0.0.1", "localhost")
    wait_until(lambda: "for another name" in failure_to_reach(misnamed), "the name is blamed")
    plain = address.replace("tls://", "").replace("https:", "http:")
    assert "if and only if it has TLS" in failure_to_reach(plain)
    assert not [line for line in served.logs() if line["level"] == "error"]


@pytest.mark.parametrize("scheme", ["tls", "https"])
def test_tls_against_a_plain_server_says_so(shared_servers, scheme):
    assert "TLS" in failure_to_reach(f"{scheme}://{shared_servers.env.address}").partition(" (")[0]


def test_an_expired_certificate_is_named(tmp_path, monkeypatch):
    old = Certificates(tmp_path, "127.0.0.1", not_after=datetime(2001, 1, 1, tzinfo=UTC))
    monkeypatch.setenv("SLOTPROOF_TLS_CA", str(old.ca))
    with Serve(tmp_path, "oracle", "--listen", FREE, *old.flags, last="oracle") as serve:
        assert "out of date" in failure_to_reach(serve.addresses["oracle"])


def encrypted(pem):
    key = serialization.load_pem_private_key(pem, None)
    how = serialization.BestAvailableEncryption(b"passphrase")
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, how)


@pytest.mark.parametrize(
    ("which", "spoil", "message"),
    [
        ("cert", None, "cannot be read: No such file"),
        ("key", None, "cannot be read: No such file"),
        ("cert", lambda pem: ssl.PEM_cert_to_DER_cert(pem.decode()), "holds no certificate"),
        ("cert", lambda pem: pem[:100] + pem[200:], "damaged"),
        ("cert", lambda pem: pem.decode().encode("utf-16"), "save it as UTF-8"),
        ("cert", lambda pem: pem * 2_000, "over 1 MB"),
        ("key", lambda pem: b"", "holds no private key"),
        ("key", lambda pem: pem[:40] + pem[100:], "cannot be used"),
        ("key", encrypted, "is encrypted"),
    ],
)
def test_a_bad_file_is_named(tmp_path, which, spoil, message):
    made = Certificates(tmp_path, "127.0.0.1")
    path = getattr(made, which)
    path.write_bytes(spoil(path.read_bytes())) if spoil else path.unlink()
    with pytest.raises(
        SlotproofError, match=f"^--tls-{which}: {json.dumps(str(path))} .*{message}"
    ):
        load_certificate(str(made.cert), str(made.key))


def test_other_mistakes_with_the_files_are_named(files, tmp_path, monkeypatch):
    other = Certificates(tmp_path, "127.0.0.1")
    for cert, key, message in [
        (files.cert, other.key, "is not the key of"),
        (other.key, other.cert, "holds no certificate"),
        (tmp_path, other.key, "cannot be read: Is a directory"),
        (other.cert, other.key.read_text(), "^--tls-key: takes the path of a PEM file[^=]*$"),
    ]:
        with pytest.raises(SlotproofError, match=message):
            load_certificate(str(cert), str(key))
    monkeypatch.setenv("SLOTPROOF_TLS_CA", str(other.key))
    with pytest.raises(SlotproofError, match=r"SLOTPROOF_TLS_CA: .* holds no certificate"):
        channel_credentials("tls://127.0.0.1:1")


@pytest.mark.parametrize(
    ("kind", "name"), [("ed25519", "Ed25519"), ("ec -pkeyopt ec_paramgen_curve:P-521", "P-521")]
)
def test_a_key_that_no_grpc_client_would_accept_is_refused(tmp_path, kind, name):
    require_installed("openssl")
    command = f"openssl req -x509 -newkey {kind} -nodes -subj /CN=a -keyout key -out cert"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    with pytest.raises(SlotproofError, match=f"type {name}, which gRPC cannot use"):
        load_certificate(str(tmp_path / "cert"), str(tmp_path / "key"))


def test_half_a_pair_is_refused_before_anything_starts(standalone_cli, files):
    result = standalone_cli("serve", "oracle", "--listen", FREE, *files.flags[:2], status=2)
    assert (result.out, "--tls-key: is needed" in result.err) == ("", True)


@pytest.mark.parametrize(
    ("address", "warned"),
    [("0.0.0.0:1", True), ("tls://0.0.0.0:1", False), ("[::1]:1", False), ("unix:a", False)],
)
def test_only_plain_text_beyond_loopback_is_warned_of(address, warned):
    with capture_logs() as lines:
        logs.log_listening(address)
    assert ("warning" in [line["log_level"] for line in lines]) == warned
