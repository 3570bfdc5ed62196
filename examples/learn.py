"""Trains a small network to schedule meetings, from Slotproof's rewards alone.

    ./run python examples/learn.py --svg curve.svg

The network is trained twice with GRPO's update: once on the rewards, and once with the rewards
shuffled within each group, as a control. Both are measured on tasks of the eval split. The policy
sees only what an agent sees, which is the prompt and the replies of its tools.
"""

import argparse
import asyncio
import json
import re
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import slotproof

Array = NDArray[np.float64]
Json = dict[str, Any]

SETTINGS = slotproof.EpisodeSettings(reward_mode="shaped")
TASKS_PER_STEP, GROUP_SIZE = 8, 16
FEATURES, HIDDEN, LEARNING_RATE, ENTROPY_BONUS = 16, 32, 0.03, 0.2
CHECKPOINTS = 5


class Observation(NamedTuple):
    """The facts about every start in the search hours, valid or not."""

    # By start, person and feature.
    people: Array
    # By start and room: 1 if the room is taken.
    rooms: Array
    # The arguments of `submit_window`, by start and then room.
    windows: list[Json]


class Problem(NamedTuple):
    # Only the services get the task. The policy gets what was seen of it.
    task: slotproof.Task
    seen: Observation


class Measurement(NamedTuple):
    steps: int
    reward: float
    valid: float
    optimal: float


async def observe(agent: slotproof.AsyncAgentHandle) -> Observation:
    """Reads the prompt, and then every calendar and preference in one turn."""
    facts = re.search(
        r"Duration: (\d+).*\nDays: 0 to (\d+).*\nSearch hours: (\d+):00 to (\d+):00", agent.prompt
    )
    assert facts is not None
    minutes, last_day, opens, closes = map(int, facts.groups())
    listed = [json.loads(line) for line in agent.prompt.splitlines() if line.startswith("{")]
    people = [{"attendee_id": each["attendee_id"]} for each in listed if "attendee_id" in each]
    rooms = [{"room_id": each["room_id"]} for each in listed if "room_id" in each]
    all_days = {"day_index": -1}
    replies = await agent.turn(
        [{"tool": "view_attendee_constraints", "arguments": each} for each in people]
        + [{"tool": "check_attendee_calendar", "arguments": each | all_days} for each in people]
        + [{"tool": "check_room_availability", "arguments": each | all_days} for each in rooms]
    )
    count, length = len(people), minutes / 60
    # Times are in hours from the start of day 0, in UTC.
    hours = np.arange(opens, closes - length + 0.25, 0.5)
    starts = np.concatenate([24 * day + hours for day in range(last_day + 1)])
    pairs = zip(replies[:count], replies[count : 2 * count], strict=True)
    return Observation(
        np.stack([person_facts(who["attendee"], busy, starts, length) for who, busy in pairs], 1),
        np.stack([calendar_facts(each, starts, length)[0] for each in replies[2 * count :]], 1),
        [
            {
                "day_index": int(start // 24),
                "start_time_utc": f"{int(start % 24):02}:{int(start % 1 * 60):02}",
                "duration_minutes": minutes,
                **room,
            }
            for start in starts
            for room in rooms
        ],
    )


def calendar_facts(reply: Json, starts: Array, length: float) -> tuple[Array, Array]:
    """For each start, whether the meeting overlaps a busy time, and whether it touches one."""
    overlaps, touches = np.zeros((2, len(starts)))
    for day in reply["days"]:
        for busy in day["busy_windows"]:
            clocks = busy["start"], busy["end"]
            begin, end = (24 * day["day_index"] + int(c[:2]) + int(c[3:]) / 60 for c in clocks)
            overlaps[(starts < end) & (begin < starts + length)] = 1
            touches[(starts == end) | (starts + length == begin)] = 1
    return overlaps, touches


def person_facts(who: Json, calendar: Json, starts: Array, length: float) -> Array:
    """No rule is applied: differences keep their sign, and nothing is multiplied by its price."""
    day, begin = np.divmod(starts + who["timezone_offset_hours"], 24)
    end = begin + length
    preferred, hard = who["preferred_local_time"], who["hard_local_time"]
    latest = 24 if hard["end_hour"] is None else hard["end_hour"]
    hours = (
        begin - preferred["start_hour"],
        end - preferred["end_hour"],
        begin - (hard["start_hour"] or 0),
        end - latest,
    )
    # The scaling only brings each feature near the range from -1 to 1.
    columns = (
        *calendar_facts(calendar, starts, length),
        *(np.tanh(each / 3) for each in hours),
        (day - who["preferred_day"]) / 2,
        begin / 12 - 1,
        who["required"],
        4 * who["weight"],
        *(4 * penalty for _, penalty in sorted(who["soft_penalties"].items())),
        1,
    )
    return np.stack(np.broadcast_arrays(*columns), 1)


class Policy:
    """One hidden layer rates a start for each person. A window's logit sums them, and its room."""

    def __init__(self, random: np.random.Generator) -> None:
        hidden = random.normal(0, FEATURES**-0.5, (FEATURES, HIDDEN))
        self.weights = [hidden, random.normal(0, 0.01, HIDDEN), np.zeros(1)]
        self._moments = [np.zeros((2, *each.shape)) for each in self.weights]
        self._steps = 0

    def probabilities(self, seen: Observation) -> Array:
        hidden, output, room = self.weights
        of_start = np.maximum(seen.people @ hidden, 0).sum(1) @ output
        logits = (of_start[:, None] + room * seen.rooms).ravel()
        odds = np.exp(logits - logits.max())
        chances: Array = odds / odds.sum()
        return chances

    def gradient(self, seen: Observation, actions: Sequence[int], advantages: Array) -> list[Array]:
        """Of the group's mean of advantage times log-probability, plus a bonus for entropy."""
        chances = self.probabilities(seen)
        chosen = np.bincount(actions, advantages, len(chances))
        surprise = -np.log(chances + 1e-300)
        of_logits = (chosen - advantages.sum() * chances) / len(actions)
        of_logits += ENTROPY_BONUS * chances * (surprise - chances @ surprise)
        of_logits = of_logits.reshape(seen.rooms.shape)
        of_start = of_logits.sum(1)
        hidden, output, _ = self.weights
        active = np.maximum(seen.people @ hidden, 0)
        of_active = of_start[:, None, None] * (active > 0) * output
        return [
            np.einsum("spf,sph->fh", seen.people, of_active),
            of_start @ active.sum(1),
            np.array([(of_logits * seen.rooms).sum()]),
        ]

    def ascend(self, gradients: Sequence[list[Array]]) -> None:
        """Takes one step of Adam along the mean of the gradients."""
        self._steps += 1
        for number, (mean, square) in enumerate(self._moments):
            gradient = np.mean([each[number] for each in gradients], 0)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            spread = np.sqrt(square / (1 - 0.99**self._steps)) + 1e-8
            self.weights[number] += LEARNING_RATE * mean / (1 - 0.9**self._steps) / spread


async def read(client: slotproof.AsyncClient, task: slotproof.Task) -> Problem:
    """Every episode of a task gets the same replies, so one episode reads them for all."""
    opened = await client.create_episode(task, settings=SETTINGS)
    seen = await observe(await client.join(opened.token))
    await client.end_episode(opened.episode_id)
    return Problem(task, seen)


async def play(client: slotproof.AsyncClient, problem: Problem, action: int) -> slotproof.Episode:
    opened = await client.create_episode(problem.task, settings=SETTINGS)
    agent = await client.join(opened.token)
    await agent.call("submit_window", **problem.seen.windows[action])
    return await client.end_episode(opened.episode_id)


async def rewards_of(
    client: slotproof.AsyncClient, batch: Sequence[Problem], groups: Sequence[list[int]]
) -> Array:
    """By task and sample. `grade` gives what submitting each window earns, with no episode."""
    answers = [
        {"task_id": task.task_id, "proposal": seen.windows[action]}
        for (task, seen), actions in zip(batch, groups, strict=True)
        for action in actions
    ]
    graded = await client.grade([each.task for each in batch], answers, settings=SETTINGS)
    return np.array([each["reward"] for each in graded.records]).reshape(len(batch), -1)


async def measure(
    client: slotproof.AsyncClient, policy: Policy, held_out: Sequence[Problem], steps: int
) -> Measurement:
    """Submits the policy's likeliest window for each task, in an episode."""
    played = await asyncio.gather(
        *(play(client, each, int(policy.probabilities(each.seen).argmax())) for each in held_out)
    )
    rewards = [each.reward for each in played if each.reward is not None]
    if len(rewards) < len(played):
        raise SystemExit("learn.py: a service failed, so an episode has no reward; run this again")
    valid, optimal = (
        fmean(each.metrics[name] for each in played)
        for name in ("submission_valid", "submission_optimal")
    )
    return Measurement(steps, fmean(rewards), valid, optimal)


async def train(
    client: slotproof.AsyncClient,
    problems: Sequence[Problem],
    held_out: Sequence[Problem],
    options: argparse.Namespace,
    *,
    shuffled: bool,
) -> AsyncIterator[Measurement]:
    """Trains a new policy, and measures it along the way."""
    random = np.random.default_rng(options.seed)
    policy = Policy(random)
    yield await measure(client, policy, held_out, 0)
    for step in range(1, options.steps + 1):
        batch = [problems[each] for each in random.permutation(len(problems))[:TASKS_PER_STEP]]
        chances = (policy.probabilities(each.seen) for each in batch)
        groups = [random.choice(len(each), GROUP_SIZE, p=each).tolist() for each in chances]
        earned = await rewards_of(client, batch, groups)
        gradients = []
        for problem, actions, rewards in zip(batch, groups, earned, strict=True):
            if shuffled:
                random.shuffle(rewards)
            advantages = (rewards - rewards.mean()) / (rewards.std() + 1e-6)
            gradients.append(policy.gradient(problem.seen, actions, advantages))
        policy.ascend(gradients)
        if step * CHECKPOINTS % options.steps < CHECKPOINTS:
            yield await measure(client, policy, held_out, step)


def chart(curves: dict[str, list[Measurement]]) -> str:
    """Draws each run's mean reward against its episodes, as SVG."""
    last = curves["rewards"][-1].steps
    parts = ['<rect width="640" height="300" fill="white"/>']
    parts.append('<text x="50" y="20">Mean shaped reward on held-out tasks</text>')
    for share in (0, 0.25, 0.5, 0.75, 1):
        x, y = 50 + 480 * share, 250 - 210 * share
        parts.append(
            f'<path d="M50 {y}H530" stroke="#ddd"/><text x="14" y="{y + 4}">{share}</text>'
        )
        parts.append(f'<text x="{x}" y="268" text-anchor="middle">{last * share:,.0f}</text>')
    parts.append('<text x="290" y="290" text-anchor="middle">Training steps</text>')
    for (name, curve), colour in zip(curves.items(), ("#0b62c4", "#b35900"), strict=True):
        places = [(50 + 480 * each.steps / last, 250 - 210 * each.reward) for each in curve]
        points = " ".join(f"{x:.0f},{y:.0f}" for x, y in places)
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        parts.append(f'<text x="538" y="{places[-1][1]:.0f}" fill="{colour}">{name}</text>')
    style = 'viewBox="0 0 640 300" width="640" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {style}>', *parts, "</svg>\n"])


async def main(options: argparse.Namespace) -> None:
    async def read_all(split: str, count: int) -> list[Problem]:
        generator = slotproof.GeneratorSettings.model_validate(
            {"difficulty": options.difficulty, "split": split, "seed": options.seed}
        )
        tasks = [each.task async for each in client.generate(generator, count=count)]
        return [await read(client, task) for task in tasks]

    curves: dict[str, list[Measurement]] = {"rewards": [], "shuffled": []}
    async with slotproof.local() as client:
        held_out = await read_all("eval", options.held_out)
        problems = await read_all("train", options.tasks)
        print("run          steps  reward  valid  optimal")
        for name, curve in curves.items():
            async for at in train(client, problems, held_out, options, shuffled=name == "shuffled"):
                curve.append(at)
                row = f"{at.steps:10,}{at.reward:8.3f}{at.valid:7.0%}{at.optimal:9.0%}"
                print(f"{name:8}{row}", flush=True)
    if options.svg:
        options.svg.write_text(chart(curves))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=500, help="updates in each run (500)")
    parser.add_argument("--tasks", type=int, default=500, help="tasks to train on (500)")
    parser.add_argument("--held-out", type=int, default=200, help="tasks to measure on (200)")
    parser.add_argument(
        "--difficulty", choices=("easy", "medium", "hard", "expert"), default="medium"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the tasks and the network (0)")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="also draw the curves here")
    options = parser.parse_args()
    if min(options.steps, options.tasks, options.held_out) < 1 or options.seed < 0:
        parser.error("--steps, --tasks and --held-out must be at least 1, and --seed at least 0")
    if options.svg and (options.svg.is_dir() or not options.svg.parent.is_dir()):
        parser.error("--svg must name a file in a folder that exists")
    return options


if __name__ == "__main__":
    try:
        asyncio.run(main(parse_options()))
    except slotproof.SlotproofError as error:
        raise SystemExit(f"learn.py: {error}") from None
