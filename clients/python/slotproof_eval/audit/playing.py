"""Plays an audit's episodes on a service of its own, so that none enters an operator's store."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from random import Random

from slotproof._client.asynchronous import AsyncAgentHandle, AsyncClient
from slotproof._client.processes import Endpoints, private_services
from slotproof._errors import SlotproofError
from slotproof_eval.agents.base import Agent, is_service_failure
from slotproof_eval.audit.sets import Member
from slotproof_eval.runs.own_loop import run_on_own_loop
from slotproof_eval.runs.play import play
from slotproof_eval.runs.records import Record

_CONCURRENCY = 8


@contextmanager
def own_episode_service(beside: Endpoints) -> Iterator[Endpoints]:
    """It shares the oracle of `beside`."""
    with private_services(oracle=beside.oracle, token=beside.token) as endpoints:
        yield endpoints


def play_each(
    endpoints: Endpoints,
    agent: Agent,
    members: Iterable[Member],
    on_episode: Callable[[Member, Record, AsyncAgentHandle], None],
    *,
    include_turns: bool = False,
    on_refusal: Callable[[Member, SlotproofError], None] | None = None,
) -> None:
    """Plays each task once, by the rules of `eval`. Episodes end in any order.

    Without `on_refusal`, a task on which no episode can open stops the play.
    """
    waiting = iter(members)

    async def work(client: AsyncClient) -> None:
        for member in waiting:
            task, settings = member.task, member.settings
            random = Random(task.task_id)
            try:
                played = await play(
                    client, agent, task, settings, random, include_turns=include_turns
                )
            except SlotproofError as error:
                if on_refusal is None or is_service_failure(error):
                    raise
                on_refusal(member, error)
            else:
                on_episode(member, *played)

    async def play_all() -> None:
        try:
            async with AsyncClient(**endpoints._asdict()) as client, asyncio.TaskGroup() as group:
                for _ in range(_CONCURRENCY):
                    group.create_task(work(client))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    run_on_own_loop(play_all())
