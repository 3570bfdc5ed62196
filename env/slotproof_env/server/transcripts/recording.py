"""Feeds a transcript's calls to a replay, and notes where the replay departs from it.

Recorded replies never decide which calls are played, or what they cost.
"""

import json
from collections.abc import Iterator, Sequence

from slotproof._errors import invalid_field
from slotproof._models.episodes import GET_TASK_TOOL, MAX_BUDGET, MAX_CALLS_IN_TURN
from slotproof._text import counted, quoted
from slotproof._wire.episodes import recorded_call
from slotproof.v1 import episode_pb2, grade_pb2
from slotproof_env.core.family import RecordedCall
from slotproof_env.core.limits import within_limits
from slotproof_env.core.status import EpisodeStatus
from slotproof_env.episodes.tasks import ProvedTask
from slotproof_env.server.transcripts import departures, hosts
from slotproof_env.server.transcripts.messages import read_turns
from slotproof_env.server.transcripts.null_filling import refuse_null_filled
from slotproof_env.server.transcripts.steps import Call, Reply

# The largest budget, and the rest of the turn that spends it.
MAX_REPLAYED_CALLS = MAX_BUDGET + MAX_CALLS_IN_TURN
MAX_DEPARTURES = 10


class Recording:
    def __init__(self, submission: grade_pb2.Submission, task: ProvedTask) -> None:
        self._family = family = task.family
        self._tools = {*family.tools, *family.aliases, GET_TASK_TOOL}
        self.turns = list(_without_free_calls(self._read(submission)))
        refuse_null_filled(self.turns, family.tools)
        may_shift = any(c.reply or c.name not in self._tools for calls in self.turns for c in calls)
        self._ids = family.recorded_ids(task.model) if family.recorded_ids and may_shift else None
        self._departures: list[grade_pb2.Departure] = []
        self._turns_played = self._calls_played = 0
        start = family.replay_state
        self.first_state = start(task.model, task.task_index, self._own_calls()) if start else None

    def to_play(self, calls: Sequence[Call]) -> episode_pb2.Turn:
        """Returns one of `turns`, with the ids that the replay has made."""
        mapped = self._ids.in_call if self._ids else str
        return within_limits([recorded_call(call.name, mapped(call.arguments)) for call in calls])

    def compare(self, calls: Sequence[Call], turn: episode_pb2.Turn, status: EpisodeStatus) -> None:
        """Takes each turn once it is played."""
        self._turns_played += 1
        # The episode does not run the calls that come after its end.
        ran = status.tool_calls - self._calls_played
        for number, (call, reply) in enumerate(zip(calls[:ran], turn.replies, strict=False), 1):
            self._calls_played += 1
            if self._ids and reply.ok:
                recorded = call.reply.text if call.reply else ""
                self._ids.learn_ids(self._calls_played, recorded, reply.content_json)
            if call.reply and (message := self._difference(call.name, call.reply, reply)):
                self._depart(self._turns_played, number, call.name, message)
            elif not reply.ok and self._has_lost_id(call, turn.calls[number - 1], reply):
                message = "it has an id that the replay did not make, and no recorded reply maps it"
                self._depart(self._turns_played, number, call.name, message)

    def departures(self, status: EpisodeStatus) -> list[grade_pb2.Departure]:
        """Takes the status at the end of the replay."""
        places = [
            (turn, number, call)
            for turn, calls in enumerate(self.turns, 1)
            for number, call in enumerate(calls, 1)
        ]
        played, late = places[: status.tool_calls], places[status.tool_calls :]
        for turn, number, call in late:
            if call.name in self._tools and self._was_run(call, status):
                message = f"the replay was over ({status.end_reason}), but the record goes on"
                if strays := sum(each.name not in self._tools for *_, each in played):
                    message += f"; the budgets paid for {counted(strays, 'call')} to other tools"
                del self._departures[MAX_DEPARTURES - 1 :]
                self._depart(turn, number, call.name, message)
                break
        return self._departures

    def _own_calls(self) -> Iterator[RecordedCall]:
        for call in (call for calls in self.turns for call in calls):
            if tool := self._family.tool(call.name):
                reply = departures.episode_reply(call.reply.text) if call.reply else None
                yield RecordedCall(tool, call.arguments, reply)

    def _read(self, submission: grade_pb2.Submission) -> list[list[Call]]:
        if is_chat := submission.HasField("chat_messages_json"):
            turns = read_turns(submission.chat_messages_json, verbatim=submission.verbatim)
            _check_size([len(calls) for calls in turns])
        else:
            _check_size([len(turn.calls) for turn in submission.transcript.turns])
            turns = [_calls_of(turn) for turn in submission.transcript.turns]
        if submission.verbatim:
            return turns
        calls = [call for turn in turns for call in turn]
        for call in calls if is_chat else ():
            hosts.restore_arguments(call)
        hosts.restore_calls(calls, self._tools)
        if is_chat and calls and not any(call.name in self._tools for call in calls):
            problem = f"has calls, such as {quoted(calls[0].name)}, but none to this task's tools"
            raise invalid_field("messages", f"{problem}; check the task, and the tools' names")
        for call, tool in hosts.misspelt(calls, self._tools) if is_chat else ():
            # If it was refused, the mistake is the model's. Otherwise the harness renamed the tool.
            if _outcome(call) is not False:
                problem = f"calls {quoted(call.name)}, which seems to mean {quoted(tool)}"
                raise invalid_field("messages", f"{problem}; give each tool its own name")
        return turns

    def _difference(self, tool: str, recorded: Reply, reply: episode_pb2.ToolReply) -> str | None:
        text = self._ids.in_reply(recorded.text) if self._ids else recorded.text
        if text == reply.content_json:
            return None
        was, now = departures.episode_reply(text), json.loads(reply.content_json)
        # A harness answers its own tools, and its reply may well have an "ok".
        if tool not in self._tools and not (was and "tool" in was):
            return None
        if self._ids and was and reply.ok:
            self._ids.learn_tokens(was, now)
        return departures.difference(was or ({"ok": False} if recorded.is_error else None), now)

    def _has_lost_id(
        self, call: Call, played: episode_pb2.ToolCall, reply: episode_pb2.ToolReply
    ) -> bool:
        if not self._ids or call.name not in self._tools or _outcome(call) is not None:
            return False
        is_missing = json.loads(reply.content_json)["error_type"] == "not_found"
        return is_missing and self._ids.has_unmapped(self._calls_played, played.arguments_json)

    def _was_run(self, call: Call, status: EpisodeStatus) -> bool:
        """Whether the recorded episode seems to have run a call that came too late on replay."""
        if call.reply and (was := departures.episode_reply(call.reply.text)):
            return was.get("error_type") != "budget_exhausted"
        return status.end_reason != "submitted"

    def _depart(self, turn: int, call: int, tool: str, message: str) -> None:
        if len(self._departures) < MAX_DEPARTURES:
            name = within_limits([recorded_call(tool, "")]).calls[0].tool
            departure = grade_pb2.Departure(turn=turn, call=call, tool=name, message=message)
            self._departures.append(departure)


def _outcome(call: Call) -> bool | None:
    """Whether the call succeeded, if its record tells."""
    if call.reply and (was := departures.episode_reply(call.reply.text)):
        return bool(was["ok"])
    return False if call.reply and call.reply.is_error else None


def _calls_of(turn: episode_pb2.Turn) -> list[Call]:
    calls = [Call(call.tool, call.arguments_json) for call in turn.calls]
    for call, reply in zip(calls, turn.replies, strict=False):
        call.reply = Reply(reply.content_json)
    return calls


def _check_size(turns: Sequence[int]) -> None:
    # Calls after the end get replies too, so nothing else bounds those of a replay.
    if len(turns) > MAX_REPLAYED_CALLS or sum(turns) > MAX_REPLAYED_CALLS:
        problem = f"must have at most {MAX_REPLAYED_CALLS:,} turns or calls in all"
        raise invalid_field("turns", problem)
    for number, calls in enumerate(turns):
        if calls > MAX_CALLS_IN_TURN:
            raise invalid_field(
                f"turns[{number}]", f"must have at most {MAX_CALLS_IN_TURN:,} calls"
            )


def _without_free_calls(turns: Sequence[list[Call]]) -> Iterator[list[Call]]:
    """An MCP host's transcript holds calls that the MCP server answered itself, at no cost."""
    for calls in turns:
        if (paid := [call for call in calls if call.name != GET_TASK_TOOL]) or not calls:
            yield paid
