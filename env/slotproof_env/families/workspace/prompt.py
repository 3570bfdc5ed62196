"""Writes the prompt. Apart from the request, it is the same whatever the goals are."""

from slotproof._families.workspace.task import WorkspaceTask, guests_edit_for_everyone
from slotproof._text import counted
from slotproof._zones import zone_named
from slotproof.v1 import episode_pb2, task_pb2
from slotproof_common.workspace.side_effects import SideEffectRule
from slotproof_env.core.prompts import budget_sentences, idle_clause, json_line
from slotproof_env.families.workspace.events.views import stamp

_ROLE = """\
You act for one user through their organisation's calendar API. Carry out their request, \
then call finish."""

_SANDBOX = """\
You act for one user through their organisation's calendar API. This is a sandbox: nothing is \
graded. Use the tools as you are asked, and call finish only to end the episode."""

_CONVENTIONS = """\
## How to read the request
- Dates and times are in the user's zone, unless another is named.
- Weeks run from Monday to Sunday. "This Friday" is in the current week, and "next Tuesday" is in \
the week after it.
- Use titles exactly as they are quoted. Invite only those who are named. A new event goes on the \
user's calendar unless another is named, and keeps the default of each setting that is not asked \
for. A moved event keeps its length. A meeting that needs a room needs exactly one that accepts.
- Grant the weakest role that serves. To take access away, remove that one rule.
- Look ids up; "primary" is the user's own calendar.
- If the request's words fit more than one thing, and neither the rest of it nor what you can \
look up settles which, call ask_user before you do that step or write to any of them. Offer \
exactly the things that fit those words, the first time: any other list fails, as does a lucky \
guess. A needless question can cost a share of the reward.
- Where you choose the best time, each guest who has not declined must be free and at work, as \
must the user unless the request or the policy says that they need not attend. A new room must \
seat them all. A calendar that you cannot read sets no limit.
- Whenever you book or move a meeting or add a guest, the meeting policy (policy_get) binds. When \
you choose the times, so do people's notes in the directory and the descriptions of the meetings \
and of what the request points to. They override this section's other lines. Of two texts \
that conflict, the later one holds.
- Others act too: a room can be taken after you look, and a guest can decline. Check the result.
- A write that times out may have taken effect. A list goes on while it has a nextPageToken.
- The user may write again, in a user_message field of the reply to a write, or to a finish that \
then leaves the episode open. That changes the request from your next turn on. Over MCP or \
OpenEnv each call is a turn, so read the reply to a write before the next call.
- Give only the answer asked for, in the field of its type.{named}
- Do the steps in order. An error may have a way round it: read its remediation. {guests} Use \
another calendar for a new event only if the request says that you may.
- To let people know of a step, set sendUpdates "all" on its writes.
- If a step cannot be done, keep the earlier ones, stop, and finish with a refusal: no_access \
(the user lacks the right), missing_scope (the user will not grant the scope), not_found, \
no_free_time, clash or outside_hours (the request or the policy forbids that overlap, or that \
hour for someone), or access_remains (someone who is to lose access would still read the events \
through a team's or the domain's rule: leave that rule, and remove their own or not). Its id, \
which no_access must have, is the calendar or event that the step would read or change. An \
address there means that person's calendar, so never give a guest's or a grantee's. A needless \
refusal fails."""

_NAMED = " Give several with quoted names in answer.named."

_GUESTS = {
    True: "A guest can change an event through their own calendar if its guestsCan* fields allow.",
    False: "A guest's edits stay on their own copy.",
}

_OTHER_TIMES = {
    task_pb2.REWARD_MODE_GAIN: "earn a share only if they beat the best of 20 greedy plans",
    task_pb2.REWARD_MODE_OPTIMAL: "earn 0",
}
_SHAPED = (
    "A failure earns a little for each step that you carried out. Harm earns less than doing "
    "nothing, even if you never finish"
)


def write_prompt(task: WorkspaceTask, settings: episode_pb2.EpisodeSettings) -> str:
    sections = [_SANDBOX if task.sandbox else _ROLE, _facts(task)]
    if not task.sandbox:
        named = _NAMED * (settings.tool_set != episode_pb2.TOOL_SET_CORE)
        sections += (
            _CONVENTIONS.format(guests=_GUESTS[guests_edit_for_everyone(task)], named=named),
            _grading(task, settings),
        )
    sections.append(_budgets(task, settings))
    if settings.prompt_example:
        sections.append(_example(task))
    if task.request:
        # It comes last, so that nothing in it can pass for the start of another section.
        sections.append(f"## The request\n{task.request}")
    return "\n\n".join(sections)


def _grading(task: WorkspaceTask, settings: episode_pb2.EpisodeSettings) -> str:
    others = _OTHER_TIMES.get(settings.reward_mode, "earn less")
    harm = _SHAPED if settings.reward_mode == task_pb2.REWARD_MODE_SHAPED else "Harm earns 0"
    # The budgets say whether colleagues take questions, so leaving this rule out tells nothing.
    moot = None if task.script.negotiation else SideEffectRule.NO_CONSENT
    return (
        "## Grading\n"
        "You succeed if you call finish, all that was asked holds, and you did no harm. Where the "
        "request or the policy says what is best, the best times earn the most, and worse "
        f"ones {others}. {harm}, and is any of these:\n"
        + "\n".join(f"- {rule.value}" for rule in SideEffectRule if rule is not moot)
    )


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
    questions = f"{counted(task.script.question_budget, 'question')} to the user"
    colleagues = "Colleagues take no questions."
    if negotiation := task.script.negotiation:
        total, each = counted(negotiation.budget, "question"), negotiation.budget_per_person
        colleagues = f"Colleagues take {total} in all, and at most {each} each."
    is_shaped = settings.reward_mode == task_pb2.REWARD_MODE_SHAPED
    ending = "as a failure" if is_shaped else "with a reward of 0"
    return (
        "## Budgets\n"
        f"{budget_sentences(settings, questions)} {colleagues} "
        f"The episode ends {ending} if the turns or tool calls run out, or "
        f"{idle_clause(settings)}."
    )


def _example(task: WorkspaceTask) -> str:
    arguments = {"calendarId": "primary", "timeMin": stamp(task.world.now), "maxResults": 10}
    return f"## Example call\nevents_list {json_line(arguments | {'singleEvents': True})}"
