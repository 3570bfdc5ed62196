"""The size of a request, and of a proof."""

import json

import pytest
from websockets.exceptions import ConnectionClosed

from slotproof import SlotproofError, checker
from slotproof.v1 import episode_service_pb2 as env_pb
from slotproof.v1 import oracle_service_pb2 as pb
from tests.e2e.limits.table import bound, case, refusal
from tests.support import agendas, meetings
from tests.support.rpcs import call_env, exchange_env


def nested(depth):
    return "[" * depth + "]" * depth


@case("Bytes in a gRPC request")
def _(services, most):
    def send(size):
        request = env_pb.TakeTurnRequest(
            calls=[{"arguments_json": "x" * (size - 13)}], episode_token="x"
        )
        assert request.ByteSize() == size
        with pytest.raises(SlotproofError) as refused:
            call_env(services.client, "TakeTurn", request)
        return refused.value.code.name, refused.value.retry_delay

    assert send(most) == ("UNAUTHENTICATED", None)
    assert send(most + 1) == send(4 * most) == ("RESOURCE_EXHAUSTED", None)


def _post(services, body):
    response = services.front.request("POST", "/slotproof/num_tasks", content=body)
    return response.status_code, response.json().get("detail")


@bound("Bytes in an HTTP request", far=2)
def _(services, size):
    status, detail = _post(services, '{"split": "eval"}'.ljust(size))
    assert status == (413 if detail else 200)
    return detail


def _rest_refusal(services, path, **options):
    """The token opens no episode, so a request within the limits gets as far as a 401."""
    headers = {"Authorization": "Bearer x", "Content-Type": "multipart/mixed; boundary=b"}
    error = services.front.request("POST", path, headers=headers, **options).json()["error"]
    return None if error["code"] == 401 else error["message"]


@bound("Bytes in a REST request or batch", far=2)
def _(services, size):
    return _rest_refusal(services, "/calendar/v3/calendars", content="{}".ljust(size))


@bound("Parameters in a REST request")
def _(services, count):
    return _rest_refusal(services, "/calendar/v3/calendars?" + "&".join(["key=x"] * count))


@bound("Parts in a REST batch")
def _(services, count):
    body = "--b\n\nGET /calendar/v3/colors\n" * count + "--b--"
    return _rest_refusal(services, "/batch/calendar/v3", content=body)


@case("Bytes in a WebSocket message")
def _(services, most):
    with services.front.socket() as socket:
        assert socket.send('{"type": "state"}'.ljust(most))["type"] == "state"
        with pytest.raises(ConnectionClosed) as closed:
            socket.send('{"type": "state"}'.ljust(most + 1))
    # The server's closing frame can be lost if it closes while this end still writes.
    assert closed.value.rcvd is None or closed.value.rcvd.code == 1009


@bound("Depth of JSON in an HTTP request or WebSocket message", far=1_000)
def _(services, depth):
    with services.front.socket() as socket:
        said = socket.send(f'{{"type": "state", "data": {nested(depth - 1)}}}')["data"].get(
            "message"
        )
    assert ("nested" in _post(services, nested(depth))[1]) == bool(said)
    return said


@bound("Characters in a request_id", far=10_000)
def _(services, size):
    services.client.create_episode(meetings.task(), request_id="x" * size)


@bound("Items in a batch of checks or scores", at=False)
def _(services, count):
    scores = pb.BatchScoreSubmissionsRequest(requests=[{}] * count)
    assert refusal(services.ask_oracle, "BatchScoreSubmissions", scores)
    services.ask_oracle("BatchCheckProposals", pb.BatchCheckProposalsRequest(requests=[{}] * count))


@bound("Submissions in a GradeSubmissions message")
def _(services, count):
    list(
        exchange_env(
            services.client,
            "GradeSubmissions",
            [env_pb.GradeSubmissionsRequest(submissions=[{}] * count)],
        )
    )


@bound("Characters in an exam's label", far=10_000)
def _(services, size):
    call_env(services.client, "CreateExam", env_pb.CreateExamRequest(count=1, label="x" * size))


@bound("Parts in a mix", far=1_000)
def _(services, count):
    generator = {"mix": [{"family": "meeting"}] * count}
    call_env(services.client, "CreateEpisode", env_pb.CreateEpisodeRequest(generator=generator))


@bound("Tasks in an exam", at=False, far=100_000)
def _(services, count):
    call_env(services.client, "CreateExam", env_pb.CreateExamRequest(count=count))


@bound("Episodes in a page of ListEpisodes", far=10**6)
def _(services, count):
    request = env_pb.ListEpisodesRequest(page_size=count, ended_since=4e9)
    call_env(services.client, "ListEpisodes", request)


@case("Seconds for a proof, unless a time limit is given")
def _(services, _seconds):
    """Waiting out the default would be too slow, so this reaches a short limit."""
    rushed = services.client.solve(_crowded(60, "2027-03-19T00:00:00Z", 15), time_limit=1e-6)
    assert rushed.status in ("FEASIBLE", "UNKNOWN")
    assert rushed.best_bound > rushed.best_score


@bound("Seconds in a time limit", far=10**9)
def _(services, seconds):
    services.client.solve(meetings.task(), time_limit=seconds)


@bound("Alternatives listed")
def _(services, count):
    services.client.solve(agendas.agenda(agendas.meeting("m", "ana")), max_alternatives=count)


def _crowded(count, end, step, **more):
    hours = agendas.hours("09:00", "10:00")
    ana = agendas.person("ana", preferred_hours=hours, late_penalty_per_hour=0.03)
    held = [agendas.meeting(f"m{n}", "ana", minutes=45 + 15 * (n % 3)) for n in range(count)]
    return agendas.agenda(*held, people=[ana], end_time=end, step_minutes=step, **more)


@case("Steps to certify a very large task")
def _(services, most):
    # Listing the options of a meeting, its attendee and its rooms would take more steps than that.
    rooms = [{"room_id": f"r{n}"} for n in range(100)]
    held = agendas.meeting("m", "ana", room_ids=[room["room_id"] for room in rooms])
    held |= {"latest_end_time": agendas.at("10:00")}
    task = agendas.agenda(held, rooms=rooms, end_time="2027-08-15T00:00:00Z", step_minutes=5)
    assert checker.KEPT * 102 * ((task.end_time - task.start_time).days * 288) > most
    solution = services.client.solve(task, certificate=True)
    assert (solution.status, solution.certified, solution.certificate) == ("OPTIMAL", False, None)


def _padded(services, padding):
    task = agendas.contested()
    certificate = services.client.solve(task, certificate=True).certificate
    padding(certificate)
    try:
        checker.check_certificate(task.model_dump(mode="json"), certificate)
    except checker.TooLargeError as error:
        return str(error)


@bound("Bytes in a solution's certificate", far=2)
def _(services, size):
    def pad(certificate):
        certificate["note"] = ""
        certificate["note"] = "x" * (size - len(json.dumps(certificate, separators=(",", ":"))))

    return _padded(services, pad)


@bound("Steps to check a certificate", at=False)
def _(services, steps):
    long_term = {"clique": [["light", 0, steps // checker.KEPT]]}
    return _padded(services, lambda certificate: certificate["parts"][0]["cuts"].append(long_term))


@case("Variables in an agenda's model")
def _(services, most):
    task = _crowded(200, "2027-04-15T00:00:00Z", 15)
    assert f"variables is above {most:,};" in refusal(services.client.solve, task)


@case("Estimated entries in an agenda's constraints")
def _(services, most):
    task = _crowded(2, "2027-04-15T00:00:00Z", 15, gaps=[agendas.gap("m0", "m1", ordered=True)])
    assert f"constraints is above {most:,};" in refusal(services.client.solve, task)
