"""Runs a whole audit: the oracle's, with the user's policies and runs, and the size of episodes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from slotproof._client.blocking import Client, endpoints_of
from slotproof._client.processes import Endpoints
from slotproof._errors import invalid_field
from slotproof._families.defaults import default_reward_mode
from slotproof._files.output import whole_file
from slotproof._files.spool import spooled
from slotproof._text import counted
from slotproof_eval.agents.base import Agent
from slotproof_eval.agents.function import function_agent
from slotproof_eval.audit import call
from slotproof_eval.audit.difficulty import Measurement, measure
from slotproof_eval.audit.figures import SetReport
from slotproof_eval.audit.inputs import Evidence
from slotproof_eval.audit.matching import Listed, matches, unmatched
from slotproof_eval.audit.own_policies import PolicyTally
from slotproof_eval.audit.playing import own_episode_service, play_each
from slotproof_eval.audit.rows import row_of
from slotproof_eval.audit.sets import Member, TaskSet
from slotproof_eval.audit.sizes import Sizes, sampled_places, teacher
from slotproof_eval.runs.records import Record


@dataclass
class _Part:
    """One set. Its tasks are fetched only if the evidence needs them all."""

    task_set: TaskSet
    members: Iterable[Member] = ()
    listed: list[Listed] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)


class Audit:
    def __init__(self, client: Client, parts: Sequence[_Part], evidence: Evidence) -> None:
        self._client, self._parts, self._evidence = client, parts, evidence
        self._notes = self._measure()

    @property
    def steps(self) -> int:
        """How often `reports` calls `advance`."""
        return sum(part.task_set.size for part in self._parts) * (1 + len(self._evidence.policies))

    def reports(self, advance: Callable[[], None] = lambda: None) -> list[SetReport]:
        endpoints, evidence = endpoints_of(self._client), self._evidence
        with ExitStack() as stack:
            if evidence.policies or evidence.size_sample != 0:
                endpoints = stack.enter_context(own_episode_service(endpoints))
            join = stack.enter_context(Client(**endpoints._asdict())).join
            agents = {each.name: function_agent(each.function, join) for each in evidence.policies}
            return [self._report(part, endpoints, agents, advance) for part in self._parts]

    @contextmanager
    def keeping(self, path: str | None) -> Iterator[int]:
        """Yields how many tasks have a mixed group, and writes them if the block ends well.

        With none it writes nothing, since a task file cannot be empty.
        """
        lines = [] if path is None else self._mixed_lines()
        if not lines:
            yield 0
            return
        if self._evidence.held_out:
            self._notes.append(
                "The kept tasks are of the eval split. For training, play the train split."
            )
        self._notes += [
            f"The kept tasks are mixed in the reward mode {mode}, but some have another, in which "
            f"they may not be. To store it with them, give the audit the reward mode {mode}."
            for mode in sorted(self._modes_not_kept())
        ]
        with whole_file(path) as file:
            yield len(lines)
            file.writelines(lines)

    def _modes_not_kept(self) -> set[str]:
        """The reward modes in which some task was mixed, and which its line does not have."""
        return {
            measured.reward_mode
            for part in self._parts
            for measured in part.measurements
            for member in part.members
            if measured.reward_mode
            and (group := measured.groups.get(member.position))
            and group.mixed
            and measured.reward_mode
            != (member.settings.reward_mode or default_reward_mode(member.task))
        }

    def _mixed_lines(self) -> list[str]:
        """Returns each task once, in the order of the input."""
        for part in self._parts:
            if part.measurements[1:]:
                unlike = ", ".join(f"{m.name} ({m.reward_mode})" for m in part.measurements)
                advice = (
                    "give only one agent's runs in one mode, or pool runs that are by one agent"
                )
                problem = f"the runs differ in their agent or reward mode: {unlike}; {advice}"
                raise invalid_field("keep", problem)
        sources = list(dict.fromkeys(part.task_set.source for part in self._parts))
        kept: dict[str, tuple[int, int, str]] = {}
        for part in self._parts:
            groups = part.measurements[0].groups if part.measurements else {}
            source = sources.index(part.task_set.source)
            for task, member in zip(part.listed, part.members, strict=True):
                if task.position in groups and groups[task.position].mixed:
                    kept.setdefault(task.digest, (source, task.position, member.line))
        return [line for *_, line in sorted(kept.values())]

    def _measure(self) -> list[str]:
        """Returns notes on the episodes that match no task."""
        runs = self._evidence.runs
        matched: list[set[str]] = [set() for _ in runs]
        for part in self._parts:
            found = [(run, matches(run, part.listed)) for run in runs]
            part.measurements = measure(part.listed, found, pool=self._evidence.pool)
            for digests, (_, tasks) in zip(matched, found, strict=True):
                digests.update(tasks)
        ids = {task.task_id for part in self._parts for task in part.listed}
        pairs = zip(runs, matched, strict=True)
        notes = [note for run, digests in pairs for note in unmatched(run, digests, ids)]
        return notes + [
            f"No run played any of the {part.task_set.description}."
            for part in self._parts
            if runs and not part.measurements
        ]

    def _report(
        self,
        part: _Part,
        endpoints: Endpoints,
        agents: dict[str, Agent],
        advance: Callable[[], None],
    ) -> SetReport:
        task_set = part.task_set
        policies = [_played(endpoints, *named, part.members, advance) for named in agents.items()]
        with call.tallied(
            self._client, task_set.requests, advance, singly=self._evidence.per_task
        ) as tallies:
            report = call.report_on(self._client, tallies)
            if policies:
                # Their means must be over the same tasks as those of the built-in policies.
                rated_only = all(each.tasks <= report.rated_tasks for each in report.policies)
                own = [tally.message(rated_only=rated_only) for tally in policies]
                report = call.report_on(self._client, tallies, own)
            sizes, rows = self._sizes(task_set, endpoints), None
            if self._evidence.per_task:
                alone = zip(part.listed, call.reports_on_each(self._client, tallies), strict=True)
                paid = bool(report.reward_mode)
                rows = [
                    row_of(task, its, policies, sizes, part.measurements, with_rewards=paid)
                    for task, its in alone
                ]
        cautions = [caution for tally in policies for caution in tally.cautions()]
        report.verdict[1:1] = cautions
        return SetReport(
            task_set.name,
            task_set.description,
            report,
            sizes.as_json(),
            {tally.name: tally.as_json() for tally in policies},
            [each.as_json() for each in part.measurements],
            rows,
            self._notes,
        )

    def _sizes(self, task_set: TaskSet, endpoints: Endpoints) -> Sizes:
        sizes = Sizes()
        refused: list[tuple[int, str]] = []
        if places := sampled_places(task_set.size, self._evidence.size_sample):
            with spooled(task_set.members(self._client, places)) as sample:
                play_each(
                    endpoints,
                    teacher,
                    sample,
                    lambda member, record, handle: sizes.add(member.position, record, handle),
                    include_turns=True,
                    on_refusal=lambda member, error: refused.append(
                        (member.position, error.message)
                    ),
                )
        if refused:
            self._notes.append(
                f"No episode opens on {counted(len(refused), 'sampled task')} of {task_set.name}, "
                f"so the sizes leave that out. The first reason: {min(refused)[1]}"
            )
        return sizes


def _played(
    endpoints: Endpoints,
    name: str,
    agent: Agent,
    members: Iterable[Member],
    advance: Callable[[], None],
) -> PolicyTally:
    tally = PolicyTally(name)

    def count(member: Member, record: Record, _: object) -> None:
        tally.add(member.position, record)
        advance()

    play_each(endpoints, agent, members, count)
    return tally


@contextmanager
def prepared_audit(client: Client, sets: Sequence[TaskSet], evidence: Evidence) -> Iterator[Audit]:
    """Matches the runs to the tasks, so that a wrong run is refused before the long work."""
    with ExitStack() as stack:
        parts = [_Part(each) for each in sets]
        for part in parts:
            if evidence.policies or evidence.runs or evidence.per_task:
                part.members = stack.enter_context(spooled(part.task_set.members(client, None)))
            if evidence.runs or evidence.per_task:
                part.listed = list(map(Listed.of, part.members))
        yield Audit(client, parts, evidence)
