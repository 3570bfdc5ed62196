"""`serve` with no SLOTPROOF_TOKEN: its token file, and what stays open."""

import asyncio
import os
import re
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import httpx2
import pytest

from slotproof import AsyncClient, Client, MCPAction, MCPEnvClient, SlotproofError
from slotproof._client.processes import private_services
from slotproof._transport import sockets
from slotproof._transport.tokens import operator_metadata, server_token
from slotproof.v1 import episode_service_pb2 as env_pb
from slotproof.v1.oracle_service_pb2 import GenerateTaskRequest
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub
from slotproof_env.episodes.oracle_client import OracleClient
from tests.support.commands import Commands
from tests.support.docs import blocks, shell
from tests.support.meetings import sloped, submit
from tests.support.serving import FREE, Serve


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_servers_that_start_together_agree_on_one_private_token(home):
    together = threading.Barrier(8)

    def start(_):
        together.wait()
        return server_token()

    with ThreadPoolExecutor(8) as threads:
        (token,) = set(threads.map(start, range(8)))
    (file,) = (home / ".slotproof").iterdir()
    assert (file.name, file.read_text(), len(token)) == ("token", f"{token}\n", 64)
    assert (mode(file), mode(file.parent)) == (0o600, 0o700)


@pytest.mark.parametrize(
    ("address", "sent"),
    [
        ("127.0.0.1:1", True),
        ("localhost:1", True),
        ("tls://[::1]:1", True),
        ("127.0.0.1:1,127.0.0.2:1", True),
        ("unix:/a/socket", True),
        ("192.0.2.1:1", False),
        ("127.0.0.1:1,192.0.2.1:1", False),
        ("localhost.example:1", False),
        ("127.0.0.1.example:1", False),
        ("dns://192.0.2.1/localhost:1", False),
    ],
)
def test_the_files_token_is_only_for_this_machine(home, address, sent):
    """Nothing connects: this only builds a call's metadata."""
    header = (("authorization", f"Bearer {server_token()}"),)
    assert operator_metadata(address, None) == (header if sent else ())
    assert operator_metadata(address, "given") == (("authorization", "Bearer given"),)


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda file, _: file.chmod(0o640), "is open to other users"),
        (lambda file, _: file.chmod(0o602), "is open to other users"),
        (lambda file, _: file.write_text(""), "holds no token"),
        (lambda file, _: file.write_bytes(b"\xff" * 64), "holds no token"),
        (lambda _, patch: patch.setattr(os, "geteuid", lambda: -1), "belongs to another user"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(home, monkeypatch, spoil, problem):
    server_token()
    spoil(home / ".slotproof/token", monkeypatch)
    for use in (server_token, lambda: operator_metadata("unix:/a/socket", None)):
        with pytest.raises(SlotproofError, match=f'token" {problem}; delete it'):
            use()


def test_an_unknown_home_is_not_taken_for_a_folders_name(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLOTPROOF_TOKEN_FILE", "~no-such-user/token")
    with pytest.raises(SlotproofError, match="there is no home folder"):
        server_token()
    assert not list(tmp_path.iterdir())


def test_with_an_unwritable_home_serve_stops_and_private_services_work(home, standalone_cli):
    # Unlike a mode, this stops root too.
    (home / ".slotproof").touch()
    refused = standalone_cli("serve", "--listen", FREE, "--oracle", FREE, status=2)
    assert (refused.out, "set SLOTPROOF_TOKEN_FILE" in refused.err) == ("", True)
    assert operator_metadata("127.0.0.1:1", None) == ()
    assert len(standalone_cli("generate", "-n", 1).lines) == 1


@contextmanager
def impostor(address):
    """A server of ours on a port, which gives the method and the token of each call that comes."""
    heard = []

    class Listener(grpc.GenericRpcHandler):
        def service(self, call):
            token = dict(call.invocation_metadata).get("authorization")
            heard.append((call.method.rpartition("/")[2], token))

    server = grpc.server(ThreadPoolExecutor(1), [Listener()])
    port = server.add_insecure_port(address)
    server.start()
    try:
        yield f"127.0.0.1:{port}", heard
    finally:
        server.stop(None).wait()


def test_whoever_holds_a_port_hears_only_an_agents_calls_and_no_files_token(home):
    async def operate(address):
        async with AsyncClient(env=address) as client, OracleClient(address) as link:
            calls = client.get_episode("any"), link.generate(GenerateTaskRequest())
            return await asyncio.gather(*calls, return_exceptions=True)

    with impostor(FREE) as (address, heard), Client(env=address) as client:
        for error in asyncio.run(operate(address)):
            assert re.search("cannot reach .* set SLOTPROOF_TOKEN", error.message)
        with pytest.raises(SlotproofError, match="lacks this method"):
            client.join("an-episodes-token")
        with Client(env=address, token="given") as trusting, pytest.raises(SlotproofError):
            trusting.get_episode("any")
    assert heard == [("ListTools", None), ("GetEpisode", "Bearer given")]


@pytest.mark.parametrize("spoil", ["open", "link", "foreign"])
def test_a_folder_of_sockets_that_cannot_be_trusted_is_refused(tmp_path, monkeypatch, spoil):
    (folder := tmp_path / "sockets").mkdir(0o700)
    (link := tmp_path / "link").symlink_to(folder)
    monkeypatch.setattr(sockets, "FOLDER", str(link if spoil == "link" else folder))
    if spoil == "open":
        folder.chmod(0o707)
    if spoil == "foreign":
        monkeypatch.setattr(os, "geteuid", lambda: -1)
    with pytest.raises(SlotproofError, match="not a folder that only you can open"):
        operator_metadata("127.0.0.1:1", None)


@pytest.mark.long
def test_a_client_outlives_separate_services_an_impostor_and_a_new_token(home, servers):
    servers.token = None
    servers.start_both()
    with Client(**servers.connection) as client:
        opened = client.create_episode(sloped())
        old_token = server_token()
        servers.env.stop(), servers.oracle.stop()
        with (
            impostor(servers.env.address) as (_, heard),
            pytest.raises(SlotproofError, match="cannot reach"),
        ):
            client.get_episode(opened.episode_id)
        assert heard == []
        (home / ".slotproof/token").unlink()
        servers.start_both()
        assert server_token() != old_token
        client.join(opened.token).turn([submit("11:00")])
        assert client.get_episode(opened.episode_id).reward == pytest.approx(0.8)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """All that `serve` offers, with no token given, under a umask that hides nothing."""
    folder = tmp_path_factory.mktemp("closed")
    ports = [f"--{name}={FREE}" for name in ("listen", "oracle", "http", "metrics")]
    umask = os.umask(0)
    try:
        serve = Serve(
            folder, *ports, "--replicas=2", last="http", variables={"SLOTPROOF_TOKEN": ""}
        )
    finally:
        os.umask(umask)
    with serve:
        yield serve


def test_a_caller_without_the_file_is_refused_by_every_process(served):
    def refusal(method, request):
        return method.future(request).code()

    with grpc.insecure_channel(served.addresses["oracle"]) as channel:
        codes = [refusal(OracleServiceStub(channel).GenerateTask, GenerateTaskRequest())]
    with served.stub_of_each_replica() as stubs:
        codes += [refusal(stub.ListEpisodes, env_pb.ListEpisodesRequest()) for stub in stubs]
        operator = operator_metadata(served.addresses["env"], None)
        for stub in stubs:
            assert stub.CreateEpisode(
                env_pb.CreateEpisodeRequest(), metadata=operator
            ).episode_token
    assert codes == [grpc.StatusCode.UNAUTHENTICATED] * 3
    assert server_token() not in served.log_path.read_text()


def test_clients_are_spread_over_the_replicas_sockets(served):
    address = served.addresses["env"]
    chosen = {sockets.sockets_uri([address]) for _ in range(64)}
    assert len(chosen) == 2
    for uri in chosen:
        with Client(env=uri.partition(",")[0]) as client:
            assert client.create_episode().token


def test_an_impostor_in_a_list_of_replicas_is_passed_over(served):
    with impostor(FREE) as (taken, heard):
        with Client(oracle=f"{taken},{served.addresses['oracle']}") as client:
            assert client.solve(sloped()).best_score > 0
        assert heard == []


def test_the_files_with_tasks_are_private(served):
    with Client(env=served.addresses["env"]) as client:
        client.create_episode()
    stores = list(served.log_path.parent.glob("slotproof.db*"))
    assert [mode(path) for path in stores] == [0o600] * 3
    (scratch,) = {a for a in served.children("oracle")[0].cmdline() if a.startswith("--scratch=")}
    assert mode(scratch.removeprefix("--scratch=")) == 0o700


def test_a_private_service_works_beside_a_running_one(served):
    with (
        private_services(oracle=served.addresses["oracle"]) as endpoints,
        Client(**endpoints._asdict()) as client,
    ):
        assert client.join(client.create_episode(sloped()).token).turn([submit("11:00")])[0]["ok"]


def test_metrics_need_the_token_as_their_page_shows(served, tmp_path):
    address = served.addresses["metrics"]
    assert httpx2.get(f"http://{address}/metrics", trust_env=False).status_code == 401
    with Client(env=served.addresses["env"]) as client:
        client.create_episode()
    _, _, scrape = blocks("docs/operations/metrics.md", "sh")[0].partition("\n")
    scrape = scrape.replace("9464", address.rpartition(":")[2])
    scrape = scrape.replace("~/.slotproof/token", "$SLOTPROOF_TOKEN_FILE")
    assert "slotproof_calls_total" in shell(scrape, tmp_path, {"no_proxy": "*"}).stdout


def test_openenv_is_open_but_leads_to_no_exam_and_no_other_episode(served, tmp_path):
    cli = Commands(tmp_path, {"SLOTPROOF_ENV": served.addresses["env"]})
    (seat,) = cli("exam", "open", "-n", 1, "--json").lines
    (grade,) = cli("exam", "results", seat["exam_id"], "--json").lines
    url = f"http://{served.addresses['http']}"
    with MCPEnvClient(url) as env, httpx2.Client(base_url=url, trust_env=False, timeout=60) as http:
        # A label that is another episode's id must not open that episode.
        seen = [env.reset(family="meeting", episode_id=grade["episode_id"])]
        seen += [env.step(MCPAction(action_type="ToolCallAction", tool_name="submit_window"))]
        seen += [env.state()]
        text = "".join(each.model_dump_json() for each in seen)
        for name in (grade["episode_id"], seat["exam_id"], seat["token"]):
            assert http.get("/state", params={"session_id": name}).status_code == 404
        for path, (method,) in http.get("/openapi.json").json()["paths"].items():
            body = {"split": "eval"} if method == "post" else None
            text += http.request(method, path, json=body).text
    secrets = [grade["task_id"], seat["exam_id"], seat["token"], server_token(), "oracle_optimal"]
    assert [secret for secret in secrets if secret in text] == []
