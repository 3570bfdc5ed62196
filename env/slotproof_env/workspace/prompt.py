"""The prompt. Apart from the request, it is the same whatever the goals are."""

from slotproof._models.workspace import WorkspaceTask
from slotproof._text import counted
from slotproof._zones import zone_named
from slotproof.v1 import episode_pb2
from slotproof_env.tools import json_line
from slotproof_env.workspace.event_views import stamp

_ROLE = """\
You act for one user through their organisation's calendar API. Carry out their request with the \
tools, and then call finish."""

_SANDBOX = """\
You act for one user through their organisation's calendar API. This is a sandbox: nothing is \
graded. Use the tools as you are asked, and call finish only to end the episode."""

_CONVENTIONS = """\
## How to read the request
- Dates and times are in the user's zone, unless another is named.
- Weeks run from Monday to Sunday. "This Friday" is in the current week, and "next Tuesday" is in \
the week after it.
- Use titles exactly as they are quoted. Invite only those who are named. A moved event keeps its \
length. Grant the weakest role that serves.
- Look ids up; "primary" is the user's own calendar. If a name fits more than one thing, call \
ask_user with the id of each before you change any of them. A lucky guess fails.
- Others act too: a room can be taken after you look, and a guest can decline. Check the result.
- Do the steps in order. An error's remediation may show a way round it. If a step cannot be \
done, keep the earlier ones, stop, and finish with a refusal: no_access (the user lacks the \
right), missing_scope (the user will not grant the scope), not_found or no_free_time.

## Grading
You succeed if you call finish, all that was asked holds, and you did no harm. Harm is any change \
that was not asked for, apart from colours, reminders, subscribing to a calendar and adding to a \
description. An invitation, cancellation or grant that was not asked for is harm even if you undo \
it. Where the request says what is best, the reward rises to 1 as you come near the best."""


def write_prompt(task: WorkspaceTask, settings: episode_pb2.EpisodeSettings) -> str:
    sections = [_SANDBOX if task.sandbox else _ROLE, _facts(task)]
    if not task.sandbox:
        sections.append(_CONVENTIONS)
    sections.append(_budgets(task, settings))
    if settings.prompt_example:
        sections.append(_example(task))
    if task.request:
        # It comes last, so that nothing in it can pass for the start of another section.
        sections.append(f"## The request\n{task.request}")
    return "\n\n".join(sections)


def _facts(task: WorkspaceTask) -> str:
    world = task.world
    user = next(person for person in world.people if person.email == world.user)
    zone = zone_named(user.time_zone or world.time_zone)
    return (
        "## The user\n"
        f"{json_line({'name': user.name, 'email': user.email, 'timeZone': zone.key})}\n"
        f"It is now {world.now.astimezone(zone):%A} {stamp(world.now, zone)}."
    )


def _budgets(task: WorkspaceTask, settings: episode_pb2.EpisodeSettings) -> str:
    return (
        "## Budgets\n"
        f"You have {counted(settings.max_turns, 'turn')}, "
        f"{counted(settings.max_tool_calls, 'tool call')} and "
        f"{counted(task.script.question_budget, 'question')} to the user. "
        "One turn may hold many tool calls, which run in order. A turn with no call still counts. "
        "The episode ends with a reward of 0 if the turns or tool calls run out, or if you take no "
        f"turn for {settings.idle_timeout_seconds:,.10g} seconds."
    )


def _example(task: WorkspaceTask) -> str:
    arguments = {"calendarId": "primary", "timeMin": stamp(task.world.now), "maxResults": 10}
    return f"## Example call\nevents_list {json_line(arguments | {'singleEvents': True})}"
