"""Has the reference agent play every kind, preset and level with the core tools alone.

    ./run python -m tests.harness.core_tools [TASKS_IN_EACH_ROW]

Its calls lose each field that the core does not list, as under constrained decoding.
"""

import asyncio
import re
import sys
from collections import Counter
from random import Random

from slotproof import AsyncClient, EpisodeSettings
from slotproof._client.processes import private_services
from slotproof_env.families.workspace.tool_set import CORE_TOOLS
from slotproof_env.families.workspace.tools import TOOLS
from slotproof_eval.agents.workspace import AGENTS
from slotproof_eval.runs.play import play
from slotproof_oracle.families.workspace.generator.presets import CHAIN_KINDS, PLANNING_LEVELS
from tests.support.workspace_tasks import named

UNLISTED = re.compile("|".join(sorted(TOOLS.keys() - CORE_TOOLS.keys())))
TWISTS = {
    f"{name}_probability": 1
    for name in ("follow_up", "planted", "timeout", "stale_etag", "empty_page", "mail", "reply")
}


def only_listed(value, schema):
    if isinstance(value, dict):
        fields = schema["properties"]
        return {name: only_listed(value[name], fields[name]) for name in value if name in fields}
    if isinstance(value, list):
        return [only_listed(each, schema["items"]) for each in value]
    return value


async def _reference(rollout):
    handle, call = rollout.handle, rollout.handle.call
    schemas = {tool.name: tool.input_schema for tool in handle.tools}
    handle.call = lambda tool, /, **given: call(tool, **only_listed(given, schemas[tool]))
    await AGENTS["reference"](rollout)


async def faults(connection, tasks):
    """Says of each task that fails what went wrong."""
    found = {}
    async with AsyncClient(**connection) as client:
        for task in tasks:
            settings = EpisodeSettings(tool_set="core")
            record, handle = await play(client, _reference, task, settings, Random(0))
            if record["reward"] != 1:
                found[task.task_id] = record["reward"], record.get("error"), record["violations"]
            elif unlisted := UNLISTED.search(f"{handle.prompt} {record['replies']}"):
                found[task.task_id] = f"was pointed to {unlisted[0]}"
    return found


def _rows(count):
    for preset in ("easy", "medium", "hard", "expert"):
        yield preset, named(preset), 10 * count
    for kind in CHAIN_KINDS:
        yield f"{kind}, with every twist", named("medium", kinds=kind, **TWISTS), 2 * count
    for kind, top in PLANNING_LEVELS.items():
        for level in range(1, top + 1):
            yield f"{kind}, level {level}", named(kinds=kind, level=level), count


async def _sweep(connection, count):
    totals = Counter()
    async with AsyncClient(**connection) as client:
        for name, settings, size in _rows(count):
            tasks = [each.task async for each in client.generate(settings, count=size)]
            found = await faults(connection, tasks)
            totals.update(played=size, failed=len(found))
            print(f"{name}: {size - len(found)} of {size}", found or "", flush=True)
    print(f"{totals['failed']} of {totals['played']} failed")
    return totals["failed"]


if __name__ == "__main__":
    with private_services() as endpoints:
        count = int(sys.argv[1]) if sys.argv[1:] else 2
        sys.exit(bool(asyncio.run(_sweep(endpoints._asdict(), count))))
