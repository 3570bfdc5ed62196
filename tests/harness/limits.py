"""Writes the table in docs/reference/limits.md from the code's own constants.

After changing a limit, run `./run python -m tests.harness.limits`. A new row also needs a case in
tests/e2e/limits, which tries its value on real services.
"""

import csv
import re
from pathlib import Path

from pydantic import BaseModel

from slotproof import (
    AgendaProposal,
    AgendaTask,
    EpisodeSettings,
    MeetingTask,
    WorkspaceTask,
    checker,
)
from slotproof._client.retry import RETRY_SECONDS
from slotproof._families.agenda.task import (
    MAX_BUSY_RANGES,
    MAX_CELLS,
    MAX_DAYS,
    MAX_FEATURES,
    MAX_GAPS,
    MAX_MEETINGS,
    MAX_POOLS,
    Person,
)
from slotproof._families.meeting.answers import MAX_LISTED_TIES
from slotproof._families.meeting.task import MAX_ATTENDEES, MAX_BLOCKS
from slotproof._families.workspace.answers import MAX_ANSWERS, MAX_IDS
from slotproof._families.workspace.events import (
    MAX_EVENT_DAYS,
    MAX_EXTRA,
    MAX_GUESTS,
    MAX_RECURRENCE_LINES,
    MAX_REMINDERS,
    MAX_TEXT,
    Event,
)
from slotproof._families.workspace.goals import MAX_CANDIDATES
from slotproof._families.workspace.negotiation import (
    MAX_COLLEAGUES,
    MAX_INQUIRIES,
    MAX_STRETCHES,
    TIMES_PER_INQUIRY,
)
from slotproof._families.workspace.plans import (
    MAX_PLAN_MEETINGS,
    MAX_PLAN_RULES,
    MAX_SEARCH_DAYS,
    MAX_WEEKS,
)
from slotproof._families.workspace.script import MAX_STEPS as MAX_SCRIPT_STEPS
from slotproof._families.workspace.series import MAX_OCCURRENCES
from slotproof._families.workspace.series import MAX_STEPS as MAX_SERIES_STEPS
from slotproof._families.workspace.task import MAX_GOALS
from slotproof._families.workspace.world import MAX_CALENDARS, MAX_EVENTS, MAX_PEOPLE
from slotproof._families.workspace.world import MAX_RULES as MAX_SHARING_RULES
from slotproof._files.json_records import MAX_RECORD_CHARACTERS
from slotproof._mixes import MAX_PARTS as MAX_MIX_PARTS
from slotproof._models.episodes import MAX_BUDGET, MAX_CALLS_IN_TURN, MAX_EXAM_TASKS
from slotproof._models.exams import MAX_LABEL_CHARACTERS
from slotproof._models.results import MAX_ALTERNATIVES, MAX_OWN_POLICIES
from slotproof._nesting import MAX_NESTING
from slotproof._recurrence import budget
from slotproof._transport.channels import MAX_REQUEST_BYTES
from slotproof._transport.tls import _MAX_PEM_BYTES
from slotproof._wire.tasks import MAX_ENTRIES
from slotproof_cli.find import sources as find_sources
from slotproof_cli.find.flags import _MAX_FILES
from slotproof_common.server.calls import _MAX_REQUEST_ID
from slotproof_common.server.methods import (
    MAX_CALLS,
    MAX_HELD_BYTES,
    MAX_UPLOADS_PER_CONNECTION,
)
from slotproof_common.server.server import MAX_CALLS_PER_CONNECTION
from slotproof_common.server.time_limits import _MAX_TIME_LIMIT, DEFAULT_TIME_LIMIT
from slotproof_env.core.arguments import _SPARE_VALUES
from slotproof_env.core.limits import (
    MAX_ANSWER_CHARACTERS,
    MAX_ARGUMENT_CHARACTERS,
    MAX_CALL_BYTES,
    MAX_LATE_REPLIES,
    MAX_REPLY_BYTES,
    MAX_TOOL_NAME,
)
from slotproof_env.core.scheduling import (
    LONGEST_THROTTLE_SECONDS,
    THROTTLED_BYTES_PER_SECOND,
    UNTHROTTLED_BYTES,
)
from slotproof_env.episodes.admission import (
    DEFAULT_MAX_OPEN_EPISODES,
    MAX_TURN_BYTES_UNDER_WAY,
    MAX_TURNS_OF_AN_EPISODE,
    MAX_TURNS_UNDER_WAY,
)
from slotproof_env.episodes.oracle_client import (
    _CHECK_SECONDS,
    _PROOF_SECONDS,
    MAX_UNANSWERED,
    MAX_UNANSWERED_BYTES,
)
from slotproof_env.families.workspace.api_call import MAX_SERIES, MAX_WRITTEN_BYTES
from slotproof_env.families.workspace.arguments import MAX_PROPERTIES
from slotproof_env.families.workspace.events.edits import MAX_ROOMS as MAX_INVITED_ROOMS
from slotproof_env.families.workspace.events.edits import MAX_RULE_STEPS
from slotproof_env.families.workspace.events.extras import MAX_ATTACHMENTS
from slotproof_env.families.workspace.metering import MAX_WORK
from slotproof_env.families.workspace.middleware import MAX_READ_BYTES
from slotproof_env.families.workspace.partial_response import MAX_SELECTOR_LENGTH
from slotproof_env.families.workspace.tools.calendars import MAX_NEW_CALENDARS
from slotproof_env.families.workspace.tools.freebusy import MAX_CALENDARS as MAX_FREEBUSY_CALENDARS
from slotproof_env.families.workspace.tools.freebusy import MAX_DAYS as MAX_FREEBUSY_DAYS
from slotproof_env.families.workspace.tools.freebusy import MAX_GROUP, _Query
from slotproof_env.families.workspace.tools.paging import MAX_PAGE_BYTES
from slotproof_env.server.grading import _MAX_SUBMISSIONS
from slotproof_env.server.listing import MAX_PAGE_SIZE
from slotproof_env.server.service import _TURNS_AT_ONCE
from slotproof_env.server.transcripts.recording import MAX_REPLAYED_CALLS
from slotproof_eval.report.page import MAX_MEGABYTES
from slotproof_eval.submissions import MAX_TRANSCRIPT_BYTES
from slotproof_gateway.openenv.sessions import MAX_SESSIONS
from slotproof_gateway.rest.batches import MAX_PARTS
from slotproof_gateway.rest.requests import MAX_PARAMETERS, MAX_REST_BYTES
from slotproof_gateway.web import MAX_MESSAGE_BYTES
from slotproof_oracle.audit.tally_wire import MAX_TALLY_TASKS
from slotproof_oracle.core import certificates
from slotproof_oracle.families.agenda.solver.presolve import MAX_COLUMNS
from slotproof_oracle.families.agenda.solver.presolve import MAX_ENTRIES as MAX_CONSTRAINT_ENTRIES
from slotproof_oracle.server.pool import MAX_WAITING, MAX_WAITING_BYTES
from slotproof_oracle.server.service import _MAX_BATCH, MAX_STREAMS
from slotproof_oracle.server.supervision import OVERRUN_SECONDS

PAGE = Path(__file__).parents[2] / "docs/reference/limits.md"
# pydantic's JSON parser has this limit built in, and does not export it.
_PYDANTIC_JSON_DEPTH = 201


def _maximum(model: type[BaseModel], field: str) -> int:
    """Reads the upper bound that a field declares for its value or its length."""
    schema = model.model_json_schema()["properties"][field]
    (bound,) = (
        variant[keyword]
        for variant in schema.get("anyOf", [schema])
        for keyword in ("maximum", "maxLength", "maxItems")
        if keyword in variant
    )
    return int(bound)


# Each row says what is limited, gives the limit, and says what happens beyond it.
_REJECTED = "The checker rejects it"
SECTIONS: dict[str, list[tuple[str, float, str]]] = {
    "Requests": [
        ("Bytes in a gRPC request", MAX_REQUEST_BYTES, "`RESOURCE_EXHAUSTED`, with no retry delay"),
        ("Bytes in an HTTP request", MAX_MESSAGE_BYTES, "Status 413"),
        ("Bytes in a REST request or batch", MAX_REST_BYTES, "Status 413"),
        ("Parameters in a REST request", MAX_PARAMETERS, "Status 400"),
        ("Parts in a REST batch", MAX_PARTS, "Status 400, and none of them runs"),
        ("Bytes in a WebSocket message", MAX_MESSAGE_BYTES, "The socket closes with code 1009"),
        ("Depth of JSON in an HTTP request or WebSocket message", MAX_NESTING, "Refused"),
        ("Characters in a `request_id`", _MAX_REQUEST_ID, "Refused"),
        ("Items in a batch of checks or scores", _MAX_BATCH, "Refused"),
        ("Submissions in a `GradeSubmissions` message", _MAX_SUBMISSIONS, "Refused"),
        ("Tasks in one tally of an audit", MAX_TALLY_TASKS, "Refused"),
        ("Your own policies in an audit", MAX_OWN_POLICIES, "Refused"),
        ("Parts in a mix", MAX_MIX_PARTS, "Refused"),
        ("Tasks in an exam", MAX_EXAM_TASKS, "Refused"),
        ("Characters in an exam's label", MAX_LABEL_CHARACTERS, "Refused"),
        ("Episodes in a page of `ListEpisodes`", MAX_PAGE_SIZE, "Refused"),
    ],
    "Load": [
        (
            "Open episodes in a store, unless `--max-open-episodes` is given",
            DEFAULT_MAX_OPEN_EPISODES,
            "Busy",
        ),
        ("Turns under way in a process", MAX_TURNS_UNDER_WAY, "Busy"),
        ("Bytes in the turns under way in a process", MAX_TURN_BYTES_UNDER_WAY, "Busy"),
        ("Turns of one episode under way in a process", MAX_TURNS_OF_AN_EPISODE, "Busy"),
        ("Bytes in one episode's turns under way in a process", MAX_REQUEST_BYTES, "Busy"),
        ("Turns of one stream under way", _TURNS_AT_ONCE, "The rest wait"),
        (
            "Bytes in a turn and its replies, with 100 more for each call, before it is throttled",
            UNTHROTTLED_BYTES,
            "It waits, if another episode is playing",
        ),
        (
            "Bytes a second that throttled turns share in a process",
            THROTTLED_BYTES_PER_SECOND,
            "They wait",
        ),
        ("Seconds that a turn is throttled", LONGEST_THROTTLE_SECONDS, "It goes on"),
        ("Calls of one method under way in a process", MAX_CALLS, "Busy"),
        ("Bytes in the requests of one method under way", MAX_HELD_BYTES, "Busy"),
        (
            "Requests of one method being read from one connection",
            MAX_UPLOADS_PER_CONNECTION,
            "The rest wait",
        ),
        (
            "Calls on one connection",
            MAX_CALLS_PER_CONNECTION,
            "HTTP/2 has the client hold the rest back",
        ),
        ("Requests in one of an oracle's queues", MAX_WAITING, "Busy"),
        ("Bytes in one of an oracle's queues", MAX_WAITING_BYTES, "Busy"),
        ("Bulk streams open at an oracle", MAX_STREAMS, "Busy"),
        ("Checks and submissions that a process holds for the oracle", MAX_UNANSWERED, "Busy"),
        ("Bytes that a process holds for the oracle", MAX_UNANSWERED_BYTES, "Busy"),
        (
            "Seconds that a check waits for the oracle",
            _CHECK_SECONDS,
            "`UNAVAILABLE`, and nothing was spent",
        ),
        ("Seconds that a submission waits for the oracle", _PROOF_SECONDS, "The same"),
        (
            "Seconds that a Python client waits for a busy service",
            RETRY_SECONDS,
            "It raises the refusal",
        ),
        (
            "OpenEnv sessions kept",
            MAX_SESSIONS,
            "The one used longest ago is forgotten, and its episode times out",
        ),
    ],
    "Solving": [
        (
            "Seconds for a proof, unless a time limit is given",
            DEFAULT_TIME_LIMIT,
            "`FEASIBLE` or `UNKNOWN`, with the bound. No episode opens on the task.",
        ),
        ("Seconds in a time limit", _MAX_TIME_LIMIT, "Refused"),
        (
            "Seconds that a solve may run past twice its time limit",
            OVERRUN_SECONDS,
            "Its worker is killed, and the request is `UNAVAILABLE`",
        ),
        ("Alternatives listed", MAX_ALTERNATIVES, "Refused"),
        (
            "Tied windows listed in a meeting's solution",
            MAX_LISTED_TIES,
            "The rest are counted, and earn the full reward too",
        ),
        ("Variables in an agenda's model", MAX_COLUMNS, "Refused before it is built"),
        (
            "Estimated entries in an agenda's constraints",
            MAX_CONSTRAINT_ENTRIES,
            "Refused before it is built",
        ),
        (
            "Steps to [certify](certificates.md#in-a-solution) a very large task",
            certificates.MAX_STEPS_IF_VERY_LARGE,
            f"`certified` is false. Any other task has {certificates.MAX_STEPS:,}, and then fails.",
        ),
        ("Bytes in a solution's certificate", checker.MAX_CERTIFICATE_BYTES, _REJECTED),
        ("Steps to check a certificate", checker.MAX_STEPS, _REJECTED),
    ],
    "Any episode": [
        ("A budget of turns, calls or checks", MAX_BUDGET, "Refused"),
        (
            "Seconds in an idle time-out",
            _maximum(EpisodeSettings, "idle_timeout_seconds"),
            "Refused",
        ),
        (
            "Calls in a turn",
            MAX_CALLS_IN_TURN,
            "Refused. `eval` and the adapters end the episode with reward 0, and `grade` has a "
            "bad row.",
        ),
        ("Characters in a tool's name", MAX_TOOL_NAME, "Cut, and a tool error"),
        (
            "Calls answered one by one, in a turn of an episode that is over",
            MAX_LATE_REPLIES,
            "One refusal for the whole turn",
        ),
        (
            "Characters in a call's arguments",
            MAX_ARGUMENT_CHARACTERS,
            "Tool error. An agenda has room for its longest schedule.",
        ),
        (
            "Characters in a call's arguments, for a large agenda",
            MAX_ANSWER_CHARACTERS,
            "Tool error",
        ),
        (
            "Values in a call's arguments, beyond twice what its tool can use",
            _SPARE_VALUES,
            "Tool error",
        ),
        ("Depth of JSON in a call's arguments", _PYDANTIC_JSON_DEPTH, "Tool error"),
        (
            "Bytes in an episode's calls",
            MAX_CALL_BYTES,
            "The episode ends as `max_bytes`, with reward 0",
        ),
        (
            "Bytes in an episode's replies",
            MAX_REPLY_BYTES,
            "The episode ends as `max_bytes`, with reward 0",
        ),
    ],
    "A workspace episode": [
        ("Bytes written to a workspace", MAX_WRITTEN_BYTES, "Tool error"),
        ("Bytes read from a workspace", MAX_READ_BYTES, "Tool error"),
        ("[Units of work](../families/workspace-api.md#work)", MAX_WORK, "Tool error"),
        (
            "[Steps of recurrence](../families/workspace-api.md#work) in an episode",
            MAX_RULE_STEPS,
            "Tool error",
        ),
        ("New series", MAX_SERIES, "Tool error"),
        ("New calendars", MAX_NEW_CALENDARS, "Tool error"),
        ("Rooms that an agent invites to an event", MAX_INVITED_ROOMS, "Tool error"),
        ("Candidates in a question", MAX_CANDIDATES, "Tool error"),
        ("Times in a question to a colleague", TIMES_PER_INQUIRY, "Tool error"),
        ("Ids in an answer", MAX_IDS, "Tool error"),
        ("Named answers", MAX_ANSWERS, "Tool error"),
        ("Days in a free/busy query", MAX_FREEBUSY_DAYS, "Tool error"),
        ("Items in a free/busy query", _maximum(_Query, "items"), "Tool error"),
        (
            "Calendars that a free/busy query answers for",
            MAX_FREEBUSY_CALENDARS,
            "The rest have the error `tooManyCalendarsRequested`",
        ),
        (
            "Members of a team in a free/busy query",
            MAX_GROUP,
            "The team has the error `groupTooBig`",
        ),
        ("Characters in `fields`", MAX_SELECTOR_LENGTH, "Tool error"),
        ("Bytes in a page of a list", MAX_PAGE_BYTES, "The page ends with that item"),
    ],
    "An event or calendar, in a task or from an agent": [
        ("Guests of an event", MAX_GUESTS, "Refused, or a tool error"),
        ("Days that an event lasts", MAX_EVENT_DAYS, "Refused, or a tool error"),
        ("Characters in a title", _maximum(Event, "summary"), "Refused, or a tool error"),
        ("Characters in a description", MAX_TEXT, "Refused, or a tool error"),
        ("Attachments of an event", MAX_ATTACHMENTS, "A tool error"),
        ("Private or shared properties of an event", MAX_PROPERTIES, "A tool error"),
        ("Characters in one of an event's extras, as JSON", MAX_EXTRA, "A tool error"),
        ("Reminders of an event", MAX_REMINDERS, "Refused, or a tool error"),
        ("Lines of recurrence", MAX_RECURRENCE_LINES, "Refused, or a tool error"),
        ("Sharing rules of a calendar", MAX_SHARING_RULES, "Refused, or a tool error"),
        ("Occurrences of a series", MAX_OCCURRENCES, "The series ends"),
        ("Steps of recurrence in a series", MAX_SERIES_STEPS, "The series ends"),
    ],
    "Any task": [
        ("Characters in an id or a name", _maximum(MeetingTask, "task_id"), "Refused"),
        ("Entries in all the lists of a task or proposal", MAX_ENTRIES, "Refused"),
        ("Ranges of working hours", _maximum(Person, "working_hours"), "Refused"),
    ],
    "A meeting task": [
        ("Attendees", MAX_ATTENDEES, "Refused"),
        ("Rooms in a meeting task", _maximum(MeetingTask, "rooms"), "Refused"),
        ("Days in a meeting task", _maximum(MeetingTask, "num_days"), "Refused"),
        ("Blocks in a meeting task", MAX_BLOCKS, "Refused"),
    ],
    "An agenda": [
        ("People in an agenda", _maximum(AgendaTask, "people"), "Refused"),
        ("Rooms in an agenda", _maximum(AgendaTask, "rooms"), "Refused"),
        ("Meetings", MAX_MEETINGS, "Refused"),
        ("Gaps", MAX_GAPS, "Refused"),
        ("Pools of a meeting", MAX_POOLS, "Refused"),
        ("Features that a room has or a meeting needs", MAX_FEATURES, "Refused"),
        ("Days in an agenda", MAX_DAYS, "Refused"),
        ("Busy ranges in an agenda", MAX_BUSY_RANGES, "Refused"),
        ("Starts, times the sum of meetings, invitations and room choices", MAX_CELLS, "Refused"),
        ("Entries in a schedule", _maximum(AgendaProposal, "schedule"), "Refused"),
        (
            "Characters in the longest schedule of an agenda",
            MAX_ANSWER_CHARACTERS,
            "No episode opens on it",
        ),
    ],
    "A workspace task": [
        ("People in a world", MAX_PEOPLE, "Refused"),
        ("Teams, rooms or shared calendars in a world", MAX_CALENDARS, "Refused"),
        ("Events in a world", MAX_EVENTS, "Refused"),
        ("Characters in a request or its follow-up", _maximum(WorkspaceTask, "request"), "Refused"),
        ("Goals", MAX_GOALS, "Refused"),
        ("Steps of each kind in a script", MAX_SCRIPT_STEPS, "Refused"),
        ("Colleagues in a negotiation", MAX_COLLEAGUES, "Refused"),
        ("Stretches of a colleague", MAX_STRETCHES, "Refused"),
        ("Questions in a negotiation's budget", MAX_INQUIRIES, "Refused"),
        ("Days that a plan searches", MAX_SEARCH_DAYS, "Refused"),
        ("Meetings in a plan", MAX_PLAN_MEETINGS, "Refused"),
        ("Gaps, closures or people's rules in a plan", MAX_PLAN_RULES, "Refused"),
        ("Weeks that a plan repeats", MAX_WEEKS, "Refused"),
    ],
    "Files": [
        ("Bytes in a TLS certificate or key file", _MAX_PEM_BYTES, "Refused"),
        (
            "Characters in a record",
            MAX_RECORD_CHARACTERS,
            "Refused, or a bad row. The rest of the file is not read.",
        ),
        ("Depth of JSON in a record", MAX_NESTING, "Refused, or a bad row"),
        ("Bytes in a transcript's calls or messages", MAX_TRANSCRIPT_BYTES, "A bad row"),
        ("Turns, or calls, in a transcript", MAX_REPLAYED_CALLS, "A bad row"),
        ("Characters in a cell of a table", csv.field_size_limit(), "Refused"),
        (
            "Megabytes of transcripts in a [report](../guide/report.md#size), by default",
            MAX_MEGABYTES,
            "The rest are left out, and listed",
        ),
    ],
    "`find`": [
        ("Calendar files", _MAX_FILES, "Refused"),
        ("Days that `find` searches", MAX_DAYS, "Refused"),
        ("Bytes in a calendar file, packed or unpacked", find_sources.MAX_BYTES, "Refused"),
        ("Members of a zip of calendars", find_sources.MAX_MEMBERS, "Refused"),
        ("Lines in a calendar file", find_sources.MAX_LINES, "Refused"),
        ("Events in a calendar file", find_sources.MAX_EVENTS, "Refused"),
        ("Repeating rules in a calendar file", find_sources.MAX_RULES, "Refused"),
        (
            "Occurrences in a calendar file, within a day of the range",
            budget.MAX_OCCURRENCES,
            "Refused",
        ),
        ("[Steps](../guide/find.md#errors) to expand a calendar file", budget.MAX_STEPS, "Refused"),
    ],
}


def current_page() -> str:
    """Returns the page with its table rebuilt, and its prose as it stands."""
    lines = ["| Limit | Value | Beyond it |", "|---|--:|---|"]
    for heading, rows in SECTIONS.items():
        lines.append(f"| **{heading}** | | |")
        lines += [f"| {name} | {value:,.0f} | {beyond} |" for name, value, beyond in rows]
    before, after = re.split(r"(?m)(?:^\|.*\n)+", PAGE.read_text())
    return before + "\n".join(lines) + "\n" + after


if __name__ == "__main__":
    PAGE.write_text(current_page())
