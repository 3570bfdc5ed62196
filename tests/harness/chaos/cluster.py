"""Runs two oracles, two episode services and a store behind relays, and injects faults."""

import asyncio
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import psutil

from tests.harness.chaos.relay import Relay
from tests.harness.postgres import Postgres
from tests.harness.replicas import Replica

KILLS = ("kill an episode service", "kill an oracle")
SOLVER_KILL = "kill an oracle's solvers"
STORE_FAULTS = ("crash PostgreSQL", "restart PostgreSQL")
CUTS = ("cut agents from an episode service", "cut the links to an oracle")
STORE_CUT = "cut the links to PostgreSQL"

# The token file's token is never sent to a port, so it would not pass the relays.
TOKEN = secrets.token_hex(16)


@dataclass
class Cluster:
    store: str
    postgres: Postgres | None = None
    store_relay: Relay | None = None
    oracles: list[tuple[Replica, Relay]] = field(default_factory=list)
    envs: list[tuple[Replica, Relay]] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    # A restart goes on beside the next faults, so both replicas of a service may be down at once.
    _restarts: dict[object, asyncio.Future[None]] = field(default_factory=dict)

    @property
    def env_address(self) -> str:
        return ",".join(relay.address for _, relay in self.envs)

    @property
    def replicas(self) -> list[Replica]:
        return [replica for replica, _ in (*self.oracles, *self.envs)]

    def schedule(self, kills: int, random: Random) -> list[str]:
        """For every four kills, each of the other faults once, in a random order."""
        others = [SOLVER_KILL, *CUTS]
        if self.postgres:
            others += [STORE_CUT, STORE_CUT, *STORE_FAULTS]
        faults = [KILLS[n % 2] for n in range(kills)] + others * -(-kills // 4)
        return random.sample(faults, len(faults))

    async def inject(self, fault: str, random: Random) -> None:
        of_envs = fault in (KILLS[0], CUTS[0])
        replica, relay = random.choice(self.envs if of_envs else self.oracles)
        deaf_seconds = random.uniform(0.05, 0.3)
        if fault in CUTS:
            await relay.cut_after_losing_replies(deaf_seconds)
        elif fault == STORE_CUT:
            assert self.store_relay is not None
            await self.store_relay.cut_after_losing_replies(deaf_seconds)
        elif fault in STORE_FAULTS:
            assert self.postgres is not None
            await self._until_running(self.postgres)
            await asyncio.to_thread(self.postgres.stop, crash=fault == STORE_FAULTS[0])
            self._restart(self.postgres, self.postgres.start)
        else:
            await self._until_running(replica)
            if not replica.running:
                raise RuntimeError(f"a replica stopped unprovoked; see {replica.log}")
            if fault == SOLVER_KILL:
                for solver in replica.process.children():
                    with suppress(psutil.NoSuchProcess):
                        solver.kill()
            else:
                replica.kill()
                self._restart(replica, replica.start)
        self.faults[fault] += 1

    async def recover(self) -> None:
        await asyncio.gather(*self._restarts.values())

    def _restart(self, target: object, start: Callable[[], None]) -> None:
        self._restarts[target] = asyncio.ensure_future(asyncio.to_thread(start))

    async def _until_running(self, target: object) -> None:
        if restart := self._restarts.get(target):
            await restart


@asynccontextmanager
async def running_cluster(folder: Path, store: str) -> AsyncIterator[Cluster]:
    async with AsyncExitStack() as stack:

        async def start(service: str, *arguments: str) -> tuple[Replica, Relay]:
            replica = Replica(folder, service, *arguments, token=TOKEN)
            await asyncio.to_thread(stack.enter_context, replica)
            return replica, await stack.enter_async_context(Relay(replica.port))

        cluster = Cluster(relayed := f"sqlite:///{folder}/episodes.db")
        if store == "postgres":
            postgres = stack.enter_context(Postgres())
            relay = await stack.enter_async_context(Relay(postgres.port))
            cluster = Cluster(postgres.new_database(), postgres, relay)
            relayed = cluster.store.replace(f":{postgres.port}/", f":{relay.port}/")
        cluster.oracles = [await start("oracle", "--workers=1") for _ in range(2)]
        oracles = ",".join(relay.address for _, relay in cluster.oracles)
        cluster.envs = [
            await start("env", f"--oracle={oracles}", f"--store={relayed}") for _ in range(2)
        ]
        stack.push_async_callback(cluster.recover)
        yield cluster
