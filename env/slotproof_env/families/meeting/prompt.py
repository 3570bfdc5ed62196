"""Writes the prompt. With the tools' replies, it holds all that is needed to find the optimum."""

from slotproof._families.meeting.slots import SLOT_MINUTES, clock, day_label
from slotproof._families.meeting.task import MeetingTask
from slotproof.v1 import episode_pb2, task_pb2
from slotproof_env.core.prompts import budget_sentences, idle_clause, json_line

_RULES = """\
## Validity
A window is a UTC day, a start on the hour or half hour, the duration and a room. It is valid when \
it lies on one of the days and wholly within the search hours, it has the duration above, its room \
is free, and every required person can attend.

A person's local time is UTC plus their timezone_offset_hours, so their local day may be the one \
before or after the UTC day. Let D be the local day of the start, h0 the local start in hours \
(13:30 is 13.5), and h1 = h0 + the duration in hours. A person can attend when all of these hold:
- the meeting overlaps none of their busy windows (touching one is not overlapping it);
- h1 < 24, so a meeting that ends at exactly local midnight does not suit them;
- D is one of the days above;
- h0 >= their hard start_hour and h1 <= their hard end_hour, where these are not null.

## Score
An invalid window scores 0. A valid one scores the sum of weight * utility over all the people. \
An optional person who cannot attend has the utility 1 - optional_absence_penalty. Anyone who can \
attend does, and their utility is 1 less the sum of:
- early_penalty_per_hour * max(0, preferred start_hour - h0);
- late_penalty_per_hour * max(0, h1 - preferred end_hour);
- day_penalty_per_day * |D - preferred_day|;
- back_to_back_penalty, once, if one of their busy windows ends as the meeting starts or starts \
as it ends, even across midnight.
A utility below 0 counts as 0. The room does not change the score."""

_REWARDS = {
    task_pb2.REWARD_MODE_UTILITY: "Your reward is the score of the window that you submit.",
    task_pb2.REWARD_MODE_RATIO: "Your reward is your window's score over the best possible score.",
    task_pb2.REWARD_MODE_GAIN: "Your reward rises from 0, at the mean score of the valid windows, "
    "to 1, at the best possible score.",
    task_pb2.REWARD_MODE_OPTIMAL: "Your reward is 1 if no window scores more than yours, else 0.",
    task_pb2.REWARD_MODE_SHAPED: "Your reward is 1 if no window scores more than yours, and "
    "otherwise rises with your score from 0.25 to 0.9.",
}


def write_prompt(task: MeetingTask, settings: episode_pb2.EpisodeSettings) -> str:
    sections = [
        "Find the best window for one meeting, and submit it with submit_window.",
        _facts(task),
        _RULES,
        _budgets(settings),
    ]
    if settings.prompt_example:
        sections.append(_example(task))
    return "\n\n".join(sections)


def _facts(task: MeetingTask) -> str:
    people = [
        json_line(
            {"attendee_id": a.attendee_id, "display_name": a.display_name, "required": a.required}
        )
        for a in task.attendees
    ]
    rooms = [json_line({"room_id": r.room_id, "display_name": r.display_name}) for r in task.rooms]
    last_day = task.num_days - 1
    lines = [
        "## The meeting",
        f"Duration: {task.meeting_duration_slots * SLOT_MINUTES} minutes",
        f"Days: 0 to {last_day}, that is {day_label(0)} to {day_label(last_day)}",
        f"Search hours: {clock(60 * task.search_start_hour)} to "
        f"{clock(60 * task.search_end_hour)} UTC",
        "People:",
        *people,
        "Rooms:",
        *rooms,
    ]
    return "\n".join(lines)


def _budgets(settings: episode_pb2.EpisodeSettings) -> str:
    return (
        "## Budgets and reward\n"
        f"{budget_sentences(settings)} "
        "Only check_proposal uses a score check. Your first submission is final. "
        f"{_REWARDS[settings.reward_mode]} It is 0 if the window is invalid, or if the turns or "
        f"tool calls run out before you submit, or {idle_clause(settings)}."
    )


def _example(task: MeetingTask) -> str:
    arguments = {
        "day_index": 0,
        "start_time_utc": clock(60 * min(task.search_start_hour, 23)),
        "duration_minutes": task.meeting_duration_slots * SLOT_MINUTES,
        "room_id": task.rooms[0].room_id,
    }
    return (
        "## Example call\n"
        "This shows the form of a call, and may not be a valid window.\n"
        f"check_proposal {json_line(arguments)}"
    )
