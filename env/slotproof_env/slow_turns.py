"""Telling the store of turns that take a while, so that no replica ends their episodes meanwhile.

Such an episode is marked as interrupted, again and again, until its turn is stored. So its idle
clock stands still, and if this process dies, the agent is not blamed.
"""

import time
from dataclasses import dataclass

from slotproof_env.store.base import Store
from slotproof_env.store.records import StoredEpisode

_SLOW_SECONDS = 0.5
# Marks are renewed every second, so one that is older than this belongs to no turn under way.
_MARK_SECONDS = 3


@dataclass(slots=True, eq=False)
class TurnUnderWay:
    since: float
    episode: StoredEpisode | None = None
    marked: bool = False


class SlowTurns:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.under_way: set[TurnUnderWay] = set()

    async def begin(self, turn: TurnUnderWay, episode: StoredEpisode) -> None:
        turn.episode = episode
        # A turn that comes just in time cannot wait for the next round of marks.
        if episode.idle_seconds + _MARK_SECONDS > episode.state.settings.idle_timeout_seconds:
            await self._mark([turn])

    async def mark_all(self) -> None:
        before = time.monotonic() - _SLOW_SECONDS
        if slow := [turn for turn in self.under_way if turn.episode and turn.since < before]:
            await self._mark(slow)

    async def _mark(self, turns: list[TurnUnderWay]) -> None:
        for turn in turns:
            turn.marked = True
        await self._store.mark_interrupted([turn.episode for turn in turns if turn.episode])


def may_have_a_turn_under_way(episode: StoredEpisode) -> bool:
    return episode.interrupted and episode.idle_seconds < _MARK_SECONDS
