"""Defines the blocking client, and the handle that it gives to an agent."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from typing import Any, Literal, Self

from slotproof._client import chunks, exams, requests
from slotproof._client.connection import Connection
from slotproof._client.harness import harness
from slotproof._client.processes import Endpoints
from slotproof._client.requests import Json
from slotproof._client.selection import Tasks, select
from slotproof._families.registry import Proposal, Solution, Task, Verdict
from slotproof._files.tasks import GivenTasks
from slotproof._generation import GeneratedTask, GeneratorSettings
from slotproof._models.episodes import Episode, EpisodeSettings, OpenedEpisode, ToolCall
from slotproof._models.exams import Exam, OpenedExam
from slotproof._models.results import RewardMode, Score, SolveProgress
from slotproof._models.runs import Results
from slotproof._models.validation import validate
from slotproof._transport.addresses import service_addresses
from slotproof._transport.channels import operator_token
from slotproof._wire import episodes, tasks
from slotproof.v1 import episode_service_pb2 as env_pb
from slotproof.v1.episode_service_pb2_grpc import EpisodeServiceStub
from slotproof.v1.oracle_service_pb2_grpc import OracleServiceStub


class AgentHandle(requests.HandleState):
    """All that an agent may do: read `prompt` and `tools`, and take turns until `done`."""

    def __init__(self, env: Connection, token: str) -> None:
        self._env = env
        request = env_pb.ListToolsRequest(episode_token=token)
        super().__init__(token, env.call(env.agent_stub.ListTools, request, as_agent=True))

    def turn(
        self, calls: Iterable[ToolCall | Json], *, request_id: str | None = None
    ) -> list[dict[str, Any]]:
        """Spend one turn on any number of calls. Repeating a `request_id` costs nothing."""
        request = self._request(calls, request_id)
        response = self._env.call(self._env.agent_stub.TakeTurn, request, as_agent=True)
        return self._replies(request, response)

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """Spend one turn on one call."""
        return self.turn([ToolCall(tool=tool, arguments=arguments)])[0]


class Client:
    """Talks to running services. A failed call raises `SlotproofError`. Threads may share it.

    Arguments that are left out come from SLOTPROOF_ORACLE, SLOTPROOF_ENV and SLOTPROOF_TOKEN, and
    then from the addresses and the token file that `slotproof serve` uses.
    """

    def __init__(
        self, *, oracle: str | None = None, env: str | None = None, token: str | None = None
    ) -> None:
        token = operator_token(token)
        oracle, env = service_addresses(oracle, env)
        self._endpoints = Endpoints(oracle, env, token)
        self._oracle = Connection(OracleServiceStub, oracle, token)
        self._env = Connection(EpisodeServiceStub, env, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._oracle.close()
        self._env.close()

    def solve(
        self,
        task: Task | Json,
        *,
        time_limit: float | None = None,
        max_alternatives: int = 0,
        certificate: bool = False,
        on_progress: Callable[[SolveProgress], object] | None = None,
    ) -> Solution:
        """Prove a task's optimum or its infeasibility.

        `on_progress` gets the best score and the bound as they improve. For an agenda of one
        meeting, `max_alternatives` also lists up to that many of its best times. With
        `certificate`, the solution carries its certificate, for `slotproof.checker`.
        """
        request = requests.solve(task, time_limit, max_alternatives, certificate=certificate)
        if on_progress is None:
            response = self._oracle.call(self._oracle.stub.SolveTask, request)
            return tasks.decode_solution(response.solution)
        with closing(self._oracle.map_ordered([chunks.WatchedSolve(request)], 1)) as updates:
            for update in updates:
                solution = requests.report_progress(update, on_progress)
        return tasks.decode_solution(solution)

    def solve_all(
        self,
        all_tasks: Iterable[Task | Json],
        /,
        *,
        time_limit: float | None = None,
        certificate: bool = False,
    ) -> Iterator[Solution]:
        """Solve tasks on every core of every replica, and yield the solutions in order."""
        to_solve = requests.Feed(
            requests.solve(task, time_limit, certificate=certificate) for task in all_tasks
        )
        window = self._oracle.window()
        results = self._oracle.map_ordered(chunks.solve_chunks(to_solve, window), window)
        with closing(results):
            yield from map(requests.solution_of, results)
        to_solve.raise_failure()

    def check(
        self, task: Task | Json, proposal: Proposal | Json, *, prove: bool = False
    ) -> Verdict:
        """Judge a proposal. With `prove`, CP-SAT confirms the verdict."""
        request = requests.check(task, proposal, prove)
        response = self._oracle.call(self._oracle.stub.CheckProposal, request)
        return tasks.decode_verdict(response.verdict)

    def score(
        self,
        task: Task | Json,
        proposal: Proposal | Json | None,
        *,
        reward_mode: RewardMode | None = None,
    ) -> Score:
        """The reward for a final answer, against the proved optimum."""
        request = requests.score(task, proposal, reward_mode)
        return tasks.decode_score(self._oracle.call(self._oracle.stub.ScoreSubmission, request))

    def generate(
        self, generator: GeneratorSettings | Json | None = None, *, count: int = 1, start: int = 0
    ) -> Iterator[GeneratedTask]:
        """Yield the proved tasks with indices from `start`."""
        request = requests.generate(generator, start, count)
        window = self._oracle.window()
        generated = self._oracle.map_ordered(chunks.generate_chunks(request, window), window)
        with closing(generated):
            yield from map(tasks.decode_generated, generated)

    def create_episode(
        self,
        source: Task | GeneratorSettings | Json | None = None,
        *,
        index: int = 0,
        settings: EpisodeSettings | Json | None = None,
        request_id: str | None = None,
    ) -> OpenedEpisode:
        """Open an episode on a task, or on task `index` of a generator."""
        request = requests.create_episode(source, index, settings, request_id)
        return requests.opened(self._env.call(self._env.stub.CreateEpisode, request))

    def join(self, episode_token: str) -> AgentHandle:
        """The agent's handle on an episode. It does not need or use the operator's token."""
        return AgentHandle(self._env, episode_token)

    def get_episode(self, episode_id: str, *, include_turns: bool = False) -> Episode:
        request = env_pb.GetEpisodeRequest(episode_id=episode_id, include_turns=include_turns)
        return episodes.decode_episode(self._env.call(self._env.stub.GetEpisode, request).episode)

    def end_episode(
        self, episode_id: str, *, failed: bool = False, include_turns: bool = False
    ) -> Episode:
        """End an episode if it still runs: as abandoned, or with no reward if it `failed`.

        `failed` also takes back the 0 of an idle time-out.
        """
        request = env_pb.EndEpisodeRequest(
            episode_id=episode_id, failed=failed, include_turns=include_turns
        )
        return episodes.decode_episode(self._env.call(self._env.stub.EndEpisode, request).episode)

    def evaluate(
        self,
        agent: str | Callable[[Any], object] | None = None,
        tasks: Tasks = None,
        *,
        count: int | None = None,
        start: int = 0,
        settings: EpisodeSettings | Json | None = None,
        rollouts: int = 1,
        concurrency: int = 8,
        output: str | os.PathLike[str] | None = None,
        chat: str | os.PathLike[str] | None = None,
        chat_format: Literal["openai", "transformers"] = "openai",
    ) -> Results:
        """Play tasks, as `slotproof eval` does.

        `agent` is a built-in agent's name, "module:function", a function of an agent's handle, or
        a `slotproof_eval.ModelAgent`. `output` is a folder that saves the run, and resumes it.
        """
        chosen = select(tasks, count, start, settings, "eval")
        results: Results = harness("evaluate")(
            self._endpoints, agent, chosen, rollouts, concurrency, output, chat, chat_format
        )
        return results

    def grade(
        self,
        tasks: GivenTasks,
        submissions: str | os.PathLike[str] | Iterable[Json],
        *,
        settings: EpisodeSettings | Json | None = None,
        time_limit: float | None = None,
        replay: bool = False,
        explain: bool = False,
    ) -> Results:
        """Grade answers or transcripts, as `slotproof grade` does. A bad row gets an `error`."""
        episode = validate(EpisodeSettings, settings or {}, "settings")
        results: Results = harness("grade")(
            self, tasks, submissions, episode, time_limit, replay, explain
        )
        return results

    def audit(
        self,
        tasks: Tasks = None,
        *,
        count: int | None = None,
        start: int = 0,
        settings: EpisodeSettings | Json | None = None,
        policies: Sequence[str | Callable[[Any], object]] = (),
        runs: Sequence[Results | exams.ExamReference] = (),
        pool: bool = False,
        keep: str | os.PathLike[str] | None = None,
        per_task: bool = False,
        size_sample: int | None = None,
    ) -> Json:
        """Measure how well tasks tell skill from tricks, as `slotproof audit --json` does.

        `policies` are functions of an agent's handle, or "module:function". `runs` are as in
        `compare`, and `keep` is a file for the tasks on which their rewards are mixed. Tasks of
        several families or reward modes give a report for each, under `sections`.
        """
        chosen = select(tasks, count, start, settings, "train")
        report: Json = harness("audit")(
            self, chosen, tasks is None, policies, runs, pool, keep, per_task, size_sample
        )
        return report

    def compare(self, a: Results | exams.ExamReference, b: Results | exams.ExamReference) -> Json:
        """Pair two runs by task. It returns the JSON of `slotproof compare`.

        Each is the result of another method, an exam, a run's folder or a file of grades.
        """
        comparison: Json = harness("compare")(self, a, b)
        return comparison

    def open_exam(
        self,
        tasks: Tasks = None,
        *,
        count: int | None = None,
        start: int = 0,
        settings: EpisodeSettings | Json | None = None,
        label: str | None = None,
        shift_to: datetime | str | None = None,
    ) -> OpenedExam:
        """Open an episode on each task. A generator's seed is drawn in secret by the service.

        `shift_to`, which is "now" or a time, sets generated workspaces at that time.
        """
        chosen = select(tasks, count, start, settings, "eval")
        return self._create_exam(exams.open_request(chosen, label, shift_to))

    def reopen_exam(
        self, exam: exams.ExamReference, *, label: str | None = None, allow_disclosed: bool = False
    ) -> OpenedExam:
        """Open a new exam on the tasks and settings of an earlier one, for another entrant.

        It fails once their certificates have been given out, unless you `allow_disclosed`.
        """
        return self._create_exam(exams.reopen_request(exam, label, allow_disclosed))

    def list_exams(self) -> list[Exam]:
        """The exams in the service's store, oldest first."""
        responses = self._env.stream(self._env.stub.ListExams, env_pb.ListExamsRequest())
        return [exams.listed(response.exam) for response in responses]

    def exam_results(
        self,
        exam: exams.ExamReference,
        *,
        close: bool = False,
        certificate: bool = False,
        replay: bool = False,
    ) -> Results:
        """Grade an exam. `close` first ends the episodes that still run.

        `certificate` adds each `task` and its `solution`, for `slotproof.verify`, and so gives the
        tasks away. It fails while any episode is open on them.
        """
        results: Results = harness("exam_results")(
            self, exams.exam_id_of(exam), close, certificate, replay
        )
        return results

    def _create_exam(self, request: env_pb.CreateExamRequest) -> OpenedExam:
        return exams.opened(self._env.call(self._env.stub.CreateExam, request), self._env.address)


def oracle_connection(client: Client) -> Connection:
    """For Slotproof's own packages, which also make calls that `Client` has no method for."""
    return client._oracle


def endpoints_of(client: Client) -> Endpoints:
    return client._endpoints


def env_connection(client: Client) -> Connection:
    return client._env
