"""The TypeScript and Go examples of the docs run against real servers."""

import json
import re
import shutil
import socket

import pytest

import slotproof
from tests.support.docs import blocks, shell
from tests.support.reference_data import ROOT
from tests.support.serving import FREE, Certificates, Serve
from tests.support.toolchains import require_installed

TYPESCRIPT = ROOT / "clients/typescript"
BUILD_AND_PLAY, ADD_TO_PROJECT, RUN_GO = blocks("docs/integrations/languages.md", "sh")


@pytest.fixture(scope="module")
def built(shared_servers, tmp_path_factory):
    """A fresh copy of the package, and what its documented commands printed."""
    require_installed("node", "npm")
    clone = tmp_path_factory.mktemp("slotproof")
    package = clone / "clients/typescript"
    shutil.copytree(TYPESCRIPT, package, ignore=shutil.ignore_patterns("node_modules", "dist"))
    return package, shell(BUILD_AND_PLAY, clone, shared_servers.variables).stdout


@pytest.fixture(scope="module")
def over_tls(tmp_path_factory):
    """The variables for services with TLS. The authority's file was saved on Windows."""
    folder = tmp_path_factory.mktemp("tls")
    files = Certificates(folder, "127.0.0.1")
    files.ca.write_bytes(b"\xef\xbb\xbf" + files.ca.read_bytes().replace(b"\n", b"\r\n"))
    with Serve(folder, "--listen", FREE, "--oracle", FREE, "--replicas=1", *files.flags) as serve:
        settings = serve.connection | {"tls_ca": str(files.ca)}
        yield {f"SLOTPROOF_{name.upper()}": value for name, value in settings.items()}


@pytest.fixture
def with_token_file(shared_servers, tmp_path):
    """The variables for the shared services, with their token only in a home folder's file."""
    (tmp_path / ".slotproof").mkdir()
    (tmp_path / ".slotproof/token").write_text(f"{shared_servers.token}\n")
    unset = dict.fromkeys(("SLOTPROOF_TOKEN", "SLOTPROOF_TOKEN_FILE"), "")
    return shared_servers.variables | unset | {"HOME": str(tmp_path)}


def not_named_as_loopback(variables):
    """127.1 reaches our own server, but the clients take it for another host's name."""
    return variables | {"SLOTPROOF_ENV": variables["SLOTPROOF_ENV"].replace("127.0.0.1", "127.1")}


def assert_shuns_a_taken_port(command, folder, variables):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        there = dict.fromkeys(("SLOTPROOF_ENV", "SLOTPROOF_ORACLE"), address)
        assert "/tmp/slotproof-" in shell(command, folder, variables | there, status=1).stderr
        taken.setblocking(False)
        with pytest.raises(BlockingIOError):
            taken.accept()


def test_the_typescript_agent_sends_the_files_token_only_to_its_socket(built, with_token_file):
    command = "node dist/examples/agent.js"
    assert shell(command, built[0], with_token_file).stdout.count('"submitted"') == 3
    elsewhere = not_named_as_loopback(with_token_file)
    assert "unauthenticated" in shell(command, built[0], elsewhere, status=1).stderr
    assert_shuns_a_taken_port(command, built[0], with_token_file)


def test_the_typescript_agent_checks_the_certificate(built, over_tls):
    command = "node dist/examples/agent.js"
    assert shell(command, built[0], over_tls).stdout.count('"submitted"') == 3
    untrusting = over_tls | {"SLOTPROOF_TLS_CA": ""}
    assert "certificate" in shell(command, built[0], untrusting, status=1).stderr


def test_the_typescript_agent_finds_valid_windows(built, client):
    results = [json.loads(line) for line in built[1].splitlines() if line.startswith("{")]
    assert len(results) == 3
    for result in results:
        episode = client.get_episode(result["episode_id"])
        assert (result["reward"], result["end_reason"]) == (episode.reward, "submitted")
        assert 0 < result["reward"] <= result["optimum"]
        assert episode.metrics["tool_errors"] == 0


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [("SLOTPROOF_TOKEN", "wrong", "unauthenticated"), ("SLOTPROOF_ENV", "unix:a", "HOST:PORT")],
)
def test_the_typescript_agent_names_a_bad_setting(built, shared_servers, variable, value, message):
    variables = shared_servers.variables | {variable: value}
    assert message in shell("node dist/examples/agent.js", built[0], variables, status=1).stderr


@pytest.mark.slow
def test_another_project_can_use_the_package_with_its_types(built, shared_servers, tmp_path):
    package = built[0]
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (snippet,) = blocks("docs/integrations/languages.md", "ts")
    mistake = "// @ts-expect-error\nconst unused = () => env.takeTurn({ token: 1 });\n"
    (tmp_path / "main.ts").write_text(snippet + mistake)
    install = ADD_TO_PROJECT.replace("path/to/slotproof/clients/typescript", str(package))
    compile_ = f"{package}/node_modules/.bin/tsc --strict --skipLibCheck --module nodenext main.ts"
    ran = shell(f"{install}{compile_}\nnode main.js", tmp_path, shared_servers.variables)
    assert (
        ran.stdout.split()[-2:] == re.findall(r"; // (\S+)", snippet) == ["validation_error", "0"]
    )


def test_the_typescript_package_has_our_version_and_its_lock_names_no_registry():
    lock = json.loads((TYPESCRIPT / "package-lock.json").read_text())
    assert lock["version"] == slotproof.__version__
    assert not [name for name, entry in lock["packages"].items() if "resolved" in entry]
    assert all("integrity" in entry for name, entry in lock["packages"].items() if name)


def test_the_go_example_plays_an_episode_and_grades_answers(
    shared_servers, client, over_tls, with_token_file
):
    libraries = [f"/usr/share/gocode/src/google.golang.org/{name}" for name in ("grpc", "protobuf")]
    require_installed("go", "protoc-gen-go", "protoc-gen-go-grpc", *libraries)
    (generated,) = client.generate(slotproof.GeneratorSettings(difficulty="easy"))
    best = f"{generated.solution.best_score:.6f}"
    *out, violation = shell(RUN_GO, ROOT, shared_servers.variables).stdout.splitlines()
    assert out == [
        "briefed: 5 tools, 10 turns",
        "check_proposal: ok true, done false",
        "submit_window: ok true, done true",
        f"played: reward {best} of {best}",
        f"graded: reward {best} of {best}",
        f"graded: reward 0.000000 of {best}",
    ]
    assert "the_roof" in violation
    refused = shell(RUN_GO, ROOT, shared_servers.variables | {"SLOTPROOF_TOKEN": "x"}, status=1)
    assert "Unauthenticated" in refused.stderr
    with_token_file["GOCACHE"] = shell("go env GOCACHE", ROOT, {}).stdout.strip()
    assert shell(RUN_GO, ROOT, with_token_file).stdout.splitlines() == [*out, violation]
    elsewhere = not_named_as_loopback(with_token_file)
    assert "needs SLOTPROOF_TOKEN" in shell(RUN_GO, ROOT, elsewhere, status=1).stderr
    assert_shuns_a_taken_port(RUN_GO, ROOT, with_token_file)
    assert shell(RUN_GO, ROOT, over_tls).stdout.splitlines() == [*out, violation]
    assert "x509" in shell(RUN_GO, ROOT, over_tls | {"SLOTPROOF_TLS_CA": ""}, status=1).stderr
    assert shell("gofmt -l main.go", ROOT / "clients/go", {}).stdout == ""
