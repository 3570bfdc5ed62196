"""`eval --api responses`, and system prompts."""

import json

import pytest
from openai.types.responses import Response as TypedResponse
from openai.types.responses import ResponseInputItem
from pydantic import TypeAdapter

from tests.support.chat_endpoint import Response, by_turn, fails, in_order
from tests.support.evaluations import BEST, BEST_REWARD, SUBMIT

API = ("--api", "responses")
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA"}


def function_call(name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"type": "function_call", "id": "fc_1", "call_id": name, "name": name, "arguments": text}


def text(words):
    content = [{"type": "output_text", "text": words, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"} | {
        "content": content
    }


def responds(*output, status="completed", **fields):
    body = {"id": "resp_1", "object": "response", "created_at": 0, "model": "m", "tools": []}
    body |= {"parallel_tool_calls": True, "tool_choice": "auto", "output": list(output)}
    TypedResponse.model_validate(body | {"status": status})
    usage = {"input_tokens": 100, "output_tokens": 10}
    return Response(200, body | {"status": status, "error": None, "usage": usage} | fields)


def cut_off(*output):
    return responds(
        *output, status="incomplete", incomplete_details={"reason": "max_output_tokens"}
    )


def failed(code, *output):
    return responds(*output, status="failed", error={"code": code, "message": "It failed."})


LOOKING = function_call("view_attendee_constraints", {"attendee_id": "attendee_1"})
LOOKS, SUBMITS = responds(THOUGHT, LOOKING), responds(function_call("submit_window", BEST))


def after_the_prompt(response):
    return lambda request: LOOKS if len(request.body["input"]) == 1 else response


def kinds(request):
    return [item.get("type") or item["role"] for item in request.body["input"]]


def test_reasoning_goes_back_in_its_place_and_the_run_can_be_graded_again(evaluate, endpoint, cli):
    script = in_order(responds(THOUGHT, text("Looking."), LOOKING), SUBMITS)
    run = evaluate(script, *API, "--max-tokens", 64, "--chat", "chat.jsonl")
    first, second = endpoint.requests
    assert first.path == "/v1/responses"
    assert {name: first.body[name] for name in first.body.keys() - {"input", "tools"}} == {
        "model": "scripted",
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "max_output_tokens": 64,
    }
    assert {(tool["type"], tool["strict"]) for tool in first.body["tools"]} == {("function", False)}
    _, *sent_back, answer = second.body["input"]
    TypeAdapter(list[ResponseInputItem]).validate_python(second.body["input"])
    assert sent_back == [THOUGHT, text("Looking."), LOOKING]
    assert answer["call_id"] == LOOKING["call_id"]
    assert json.loads(answer["output"]) == run.episode["replies"][0][0]
    assert (run.summary["api"], run.summary["usage"]["total_tokens"]) == ("responses", 220)
    (again,) = cli("grade", "tasks.jsonl", "chat.jsonl", "--json").lines
    assert again["reward"] == run.episode["reward"] == pytest.approx(BEST_REWARD)
    assert "departures" not in again


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (cut_off(THOUGHT), ["user", "assistant", "user"]),
        (responds(THOUGHT | {"encrypted_content": None}, LOOKING), None),
    ],
    ids=["nothing follows it", "it is only an id"],
)
def test_reasoning_that_the_api_would_refuse_is_left_out(evaluate, endpoint, response, expected):
    evaluate(in_order(response, SUBMITS), *API)
    assert kinds(endpoint.requests[1]) == (
        expected or ["user", "function_call", "function_call_output"]
    )
    assert not any("id" in item for item in endpoint.requests[1].body["input"])


def test_a_call_that_was_cut_off_goes_back_as_json(evaluate, endpoint):
    run = evaluate(
        in_order(cut_off(THOUGHT, function_call("submit_window", '{"da')), SUBMITS), *API
    )
    sent = endpoint.requests[1].body["input"][2]["arguments"]
    assert json.loads(sent) == {"malformed_arguments": '{"da'}
    assert run.episode["usage"]["truncated_responses"] == 1


def test_refused_reasoning_is_dropped_and_costs_the_model_nothing(evaluate):
    lost = fails(404, "Item with id 'rs_1' not found.")
    script = lambda r: lost if "reasoning" in kinds(r) else after_the_prompt(SUBMITS)(r)  # noqa: E731
    assert evaluate(script, *API).episode["end_reason"] == "submitted"


def test_a_model_that_does_not_reason_is_asked_for_no_reasoning(evaluate, endpoint):
    refusal = fails(400, "Encrypted content is not supported with this model.")
    evaluate(in_order(refusal, responds(LOOKING), SUBMITS), *API)
    assert ["include" in request.body for request in endpoint.requests] == [True, False, False]


@pytest.mark.parametrize(
    ("later", "end_reason"),
    [
        (cut_off(THOUGHT), "max_tokens"),
        (failed("context_length_exceeded"), "context_overflow"),
        (fails(400, "Your input exceeds the context window of this model."), "context_overflow"),
        (
            failed("server_error", text("insufficient_quota, tool_use_failed")),
            "rejected_by_endpoint",
        ),
    ],
)
def test_a_failure_that_the_model_caused_earns_nothing(evaluate, later, end_reason):
    run = evaluate(
        after_the_prompt(later),
        *API,
        "--max-retries",
        0,
        status=int(end_reason != "context_overflow"),
    )
    assert (run.episode["reward"], run.episode["end_reason"]) == (0, end_reason)


@pytest.mark.parametrize(
    "response",
    [failed("server_error"), failed("rate_limit_exceeded"), responds(status="cancelled")],
)
def test_an_outage_has_no_reward(evaluate, endpoint, response):
    run = evaluate(in_order(LOOKS, response), *API, "--max-retries", 0, status=1)
    assert (run.summary["failed"], run.episodes) == (1, [])
    assert {r.body.get("max_output_tokens") for r in endpoint.requests} <= {None, 16}


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        (in_order(LOOKS, failed("insufficient_quota")), "credit and quota"),
        (in_order(LOOKS, fails(429, code="insufficient_quota")), "credit and quota"),
        (in_order(fails(400, code="context_length_exceeded")), "the prompt alone does not fit"),
    ],
)
def test_a_spent_quota_or_a_prompt_that_cannot_fit_stops_the_run(evaluate, script, advice):
    run = evaluate(script, *API, status=2)
    assert advice in run.err
    assert run.episodes == []


def test_a_model_that_needs_the_responses_api_gets_the_flag(evaluate):
    refusal = fails(400, "Function tools are not supported here. Please use /v1/responses instead.")
    assert "set --api to responses" in evaluate(in_order(refusal), status=2).err


def test_a_system_prompt_goes_first_and_is_part_of_the_run(evaluate, endpoint, cli):
    (cli.folder / "prompt.txt").write_text("Be brief.\n", encoding="utf-8-sig")
    run = evaluate(by_turn(SUBMIT), "--system-prompt-file", "prompt.txt")
    assert endpoint.requests[0].messages[0] == {"role": "system", "content": "Be brief."}
    assert json.loads((run.folder / "run.json").read_text())["system_prompt"] == "Be brief."
    same = "--system-prompt", "Be brief."
    assert evaluate(None, *same).summary["resumed"] == 1
    assert "whose system_prompt was" in evaluate(None, "--system-prompt", "Be bold.", status=2).err
    assert "whose system_prompt was" in evaluate(None, status=2).err
    assert "whose api was" in evaluate(None, *same, *API, status=2).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--system-prompt", " "], "--system-prompt: is empty"),
        (["--system-prompt", "tasks.jsonl"], "give it as --system-prompt-file"),
        (["--system-prompt-file", "none.txt"], "none.txt: cannot be read"),
        ([*API, "--extra-body", '{"background": true}'], 'cannot set "background"'),
    ],
)
def test_bad_flags_are_refused(evaluate, flags, message):
    assert message in evaluate(None, *flags, status=2).err
