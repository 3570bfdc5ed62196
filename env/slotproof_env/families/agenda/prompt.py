"""Writes the prompt. With the tools' replies, it holds all that is needed to find the optimum.

Pools, room features, daily limits and current places are stated only for a task that has them.
"""

from slotproof._families.agenda.task import AgendaTask
from slotproof._models.times import format_instant
from slotproof.v1 import episode_pb2, task_pb2
from slotproof_env.core.prompts import budget_sentences, idle_clause, json_line

_GOAL = """\
Give every meeting a start and, where it takes one, a room, so that the score is as high as it can \
be. Submit the schedule with submit_schedule. If no schedule is valid, call declare_infeasible."""

_VALIDITY = """\
## Validity
A schedule is a list of objects with {fields}. Write \
a time in RFC 3339, with Z or a UTC offset. Every attendee who is not listed as absent is present. \
A range excludes its end: two ranges overlap when each starts before the other ends. A schedule is \
valid when all of these hold:"""

_RULES = (
    "Each meeting appears once, starts at Start plus a whole number of steps, and lies between "
    "Start and End and between its own earliest_start_time and latest_end_time, if it has them.",
    "Only optional attendees are absent.",
    "A meeting with room_ids has one of those rooms, overlaps none of the room's busy ranges, and "
    "has no more people present than its capacity, if it has one. Any other meeting has no "
    "room.",
    "For each person present, the meeting lies within one of their working ranges, and overlaps "
    "none of their busy ranges except those that have a bump penalty, even one of 0.",
    "No person is present at two meetings that overlap, and no room holds two.",
    "For each gap, the second meeting starts at least its minutes after the first ends or, if the "
    "gap is not ordered, the other way round. A gap holds whoever attends.",
)
_POOL_RULE = (
    "A meeting's chosen_person_ids hold exactly count of the person_ids of each of its pools, if "
    "it has any, and nobody else. Each one chosen is an attendee with a weight of 1, who is not "
    "optional. The rest of a pool are not attendees."
)
_FEATURE_RULE = "A meeting with room_features is in a room whose features include them all."
_DAILY_LIMIT_RULE = (
    "A person with max_meetings_per_day is present at no more than that many meetings that start "
    "on one local date. Their busy ranges do not count."
)
_CURRENT_PLACES = (
    "A meeting's current is where it stands now. It blocks nothing, and the meeting still needs an "
    "entry, which may keep that place only if the rules above allow it."
)

_SCORE = """\
## Score
An invalid schedule scores 0. A valid one scores the sum of weight * utility over every attendee \
of every meeting, divided by the sum of those weights. An absent attendee's utility is 0. Anyone \
else's is 1 less the sum of the following, where "the day" is their local date at the start:
{losses}.
Hours are elapsed time, and fractions count. A person with no preferred range is never early or \
late. A utility below 0 counts as 0. The room does not {otherwise}change the score."""

_VIEWS = """\
## Reading the views
days_utc and busy_utc are in UTC, with any clock change applied. A range with no date lies on the \
date that it is listed under, and other dates are written month first. "11:30-12:00 bump 0.7" is a \
busy range with a bump penalty of 0.7. days_utc lists each local date on which a person works, so \
a meeting's day is the last date with a working range that holds its start."""

_LOSSES = (
    "the bump penalty of each of their busy ranges that the meeting overlaps",
    "back_to_back_penalty, once, if one of their busy ranges, with or without a bump penalty, ends "
    "as the meeting starts or starts as it ends (the meetings that you place do not count)",
    "early_penalty_per_hour * the hours by which the meeting starts before the day's "
    "preferred range",
    "late_penalty_per_hour * the hours by which it ends after that range",
    "the meeting's day_penalty_per_day * the days between the day and its preferred_date, if any",
)
_LOSSES_OF_MOVING = (
    "the meeting's move_penalty, if it has a current and starts at another time",
    "the meeting's room_change_penalty, if it has a current and its room_id differs from that one",
)

_REWARDS = {
    task_pb2.REWARD_MODE_UTILITY: "Your reward is the score of the schedule that you submit.",
    task_pb2.REWARD_MODE_RATIO: "Your reward is your score over the best possible score.",
    task_pb2.REWARD_MODE_GAIN: "Your reward rises from 0, at or below the baseline, to 1, at the "
    "best possible score. The baseline is the best score of 20 greedy passes, which take the "
    "meetings in different orders and give each its best free option, and of first fit, which "
    "gives each its earliest. If the baseline is the best possible score, or first fit finds no "
    "schedule, only the best possible score earns anything.",
    task_pb2.REWARD_MODE_OPTIMAL: "Your reward is 1 if your score is within 0.000001 of the best "
    "possible score, else 0.",
    task_pb2.REWARD_MODE_SHAPED: "Your reward is 1 if your score is within 0.000001 of the best "
    "possible score, and otherwise rises with your score from 0.25 to 0.9.",
}


def write_prompt(task: AgendaTask, settings: episode_pb2.EpisodeSettings) -> str:
    sections = [_GOAL, _facts(task), _validity(task), _score(task), _VIEWS, _budgets(settings)]
    if settings.prompt_example:
        sections.append(_example(task))
    return "\n\n".join(sections)


def _facts(task: AgendaTask) -> str:
    lines = [
        "## The agenda",
        f"Start: {format_instant(task.start_time)}",
        f"End: {format_instant(task.end_time)}",
        f"Step: {task.step_minutes} minutes",
    ]
    for heading, key, entries in (
        ("Meetings", "meeting_id", task.meetings),
        ("People", "person_id", task.people),
        ("Rooms", "room_id", task.rooms),
    ):
        lines.append(f"{heading}:" if entries else f"{heading}: none")
        lines += (_line(key, getattr(each, key), each.display_name) for each in entries)
    return "\n".join(lines)


def _line(key: str, id_: str, name: str | None) -> str:
    """A name that only spells out the id is left out."""
    is_news = name and name.lower().replace(" ", "-") != id_.lower()
    return json_line({key: id_, "display_name": name} if is_news else {key: id_})


def _validity(task: AgendaTask) -> str:
    fields, rules = "meeting_id, start_time, room_id and absent_person_ids", list(_RULES)
    if any(meeting.pools for meeting in task.meetings):
        fields = "meeting_id, start_time, room_id, absent_person_ids and chosen_person_ids"
        rules.append(_POOL_RULE)
    if any(meeting.room_features for meeting in task.meetings):
        rules.append(_FEATURE_RULE)
    if any(person.max_meetings_per_day is not None for person in task.people):
        rules.append(_DAILY_LIMIT_RULE)
    lines = [_VALIDITY.format(fields=fields), *(f"{n}. {rule}" for n, rule in enumerate(rules, 1))]
    if any(meeting.current for meeting in task.meetings):
        lines.append(_CURRENT_PLACES)
    return "\n".join(lines)


def _score(task: AgendaTask) -> str:
    may_move = any(meeting.current for meeting in task.meetings)
    losses = (f"- {loss}" for loss in _LOSSES + _LOSSES_OF_MOVING * may_move)
    return _SCORE.format(losses=";\n".join(losses), otherwise="otherwise " * may_move)


def _budgets(settings: episode_pb2.EpisodeSettings) -> str:
    return (
        "## Budgets and reward\n"
        f"{budget_sentences(settings)} "
        "Only check_schedule uses a score check. Your first submission or declaration is final. "
        f"{_REWARDS[settings.reward_mode]} declare_infeasible earns 1 if no schedule is valid, "
        "and 0 if one is. The reward is 0 if your schedule is invalid, or if the turns or tool "
        f"calls run out before you answer, or {idle_clause(settings)}."
    )


def _example(task: AgendaTask) -> str:
    meeting = task.meetings[0]
    entry: dict[str, object] = {
        "meeting_id": meeting.meeting_id,
        "start_time": format_instant(task.start_time),
        "room_id": next(iter(meeting.room_ids), None),
        "absent_person_ids": [],
    }
    if any(each.pools for each in task.meetings):
        firsts = (pool.person_ids[: pool.count] for pool in meeting.pools)
        entry["chosen_person_ids"] = [person_id for some in firsts for person_id in some]
    return (
        "## Example call\n"
        "This shows only the form of a call. A real schedule has an entry for every meeting.\n"
        f"check_schedule {json_line({'schedule': [entry]})}"
    )
