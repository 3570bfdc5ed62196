"""Chooses whom to ask about which busy hours, from free/busy and the replies so far.

The built-in agents and the generator both run this code, so they ask the same questions. Its search
is exact and deterministic, and shares nothing with the solver that proves the optimum.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from random import Random
from typing import NamedTuple

from slotproof._families.workspace.negotiation import TIMES_PER_INQUIRY, Difficulty

# A person, and an hour of theirs.
Hour = tuple[str, int]


class Meeting(NamedTuple):
    people: Sequence[str]
    hours: int
    # The starts that need no more than its people's consent, in order.
    starts: Sequence[int]


class Situation(NamedTuple):
    """All that is known before the first question."""

    meetings: Sequence[Meeting]
    busy: Collection[Hour]
    easy_price: int
    painful_price: int
    budget: float = math.inf
    budget_per_person: float = math.inf


class Question(NamedTuple):
    person: str
    hours: tuple[int, ...]


class Option(NamedTuple):
    """A start of one meeting. The cheapest sort first, and then those with least left to ask."""

    cost: int
    unknown: int
    tie_break: float
    start: int
    # One bit for each hour that it takes from a person.
    taken: int
    busy: tuple[Hour, ...]


class TooMuchWorkError(Exception):
    """The search has taken more steps than it was allowed."""


class Asker:
    """Call `question` and `learn` in turn until there is no question, and then `plan`.

    `seed` shuffles the ties, differently in each situation. With None, the earliest start wins.
    """

    def __init__(
        self, situation: Situation, seed: int | None = 0, max_steps: float = math.inf
    ) -> None:
        self._situation, self._steps_left = situation, max_steps
        self._prices = {"easy": situation.easy_price, "painful": situation.painful_price}
        # The price of each hour that a reply has told of. None stands for impossible.
        self._known: dict[Hour, int | None] = {}
        self.asked: Counter[str] = Counter()
        self._starts = _starts_of(situation, seed)

    def question(self) -> Question | None:
        raise NotImplementedError

    def learn(self, person: str, answers: Mapping[int, Difficulty]) -> None:
        """Takes in one reply, with any hours that it offers."""
        self.asked[person] += 1
        self._known |= {(person, hour): self._prices.get(how) for hour, how in answers.items()}

    def plan(self) -> list[Option] | None:
        """The cheapest plan to which everyone has agreed, if there is one."""
        return self._cheapest(self._agreed(self._options()))

    def _options(self) -> list[list[Option]]:
        """Each meeting's options in order. An hour that can still be asked about counts as easy."""
        found = []
        for starts in self._starts:
            options = []
            for each in starts:
                prices = [self._known[hour] for hour in each.busy if hour in self._known]
                unknown = self._unknown(each)
                if None not in prices and all(self._may_ask(person) for person, _ in unknown):
                    cost = sum(filter(None, prices)) + len(unknown) * self._situation.easy_price
                    options.append(Option(cost, len(unknown), *each[2:]))
            found.append(sorted(options))
        return found

    def _agreed(self, options: Sequence[list[Option]]) -> list[list[Option]]:
        return [[each for each in own if not each.unknown] for own in options]

    def _unknown(self, option: Option) -> list[Hour]:
        return [hour for hour in option.busy if hour not in self._known]

    def _may_ask(self, person: str) -> bool:
        budget, own = self._situation.budget, self._situation.budget_per_person
        return self.asked[person] < own and self.asked.total() < budget

    def _about(self, person: str, options: Iterable[Option]) -> Question:
        """Fills a question with the person's first unknown hours in these options."""
        hours = (hour for each in options for who, hour in self._unknown(each) if who == person)
        return Question(person, tuple(dict.fromkeys(hours))[:TIMES_PER_INQUIRY])

    def _cheapest(self, options: list[list[Option]], floor: int = 0) -> list[Option] | None:
        """Depth-first search under a rising limit on the cost, which starts at `floor`.

        Each meeting takes its first option. One that then clashes either keeps it, and the others
        lose what clashes with it, or gives it up.
        """
        limit: float = floor
        while limit < math.inf:
            stack, next_limit = [options], math.inf
            while stack:
                self._steps_left -= 1
                if self._steps_left < 0:
                    raise TooMuchWorkError
                if not all(left := stack.pop()):
                    continue
                if (cost := sum(own[0].cost for own in left)) > limit:
                    next_limit = min(next_limit, cost)
                elif (n := _most_pressed(left)) is None:
                    return [own[0] for own in left]
                else:
                    first, *rest = left[n]
                    kept = [[each for each in own if not each.taken & first.taken] for own in left]
                    kept[n] = [first]
                    stack += ([*left[:n], rest, *left[n + 1 :]], kept)
            limit = next_limit
        return None


class Optimist(Asker):
    """Plans as if each unknown hour were easy, and asks about that plan until none is left in it.

    No hour costs less than it assumed, so that plan is the best with everything known.
    """

    _floor = 0

    def question(self) -> Question | None:
        options = self._options()
        if (plan := self._cheapest(options, self._floor)) is None:
            return None
        # No reply lowers a cost, so the next search can start from this one's.
        self._floor = cost_of(plan)
        if not (unknown := Counter(person for each in plan for person, _ in self._unknown(each))):
            return None
        others = sorted(
            (each.cost - chosen.cost, each.unknown, each.tie_break, each)
            for own, chosen in zip(options, plan, strict=True)
            for each in own
            if chosen.unknown or each.cost <= chosen.cost
        )
        [(person, _)] = unknown.most_common(1)
        return self._about(person, (*plan, *(each[-1] for each in others)))


class FirstYes(Asker):
    """Asks about each meeting's likeliest times in turn, and moves on once one is agreed."""

    def question(self) -> Question | None:
        options, taken = self._options(), 0
        for n, own in enumerate(options):
            free = [each for each in own if not each.taken & taken]
            if agreed := next((each for each in free if not each.unknown), None):
                taken |= agreed.taken
            elif free:
                later = sorted(each for others in options[n + 1 :] for each in others)
                return self._about(self._unknown(free[0])[0][0], (*free, *later))
        return None


class InOrder(Asker):
    """Asks about each time that could still serve, in order, until the budget ends.

    With a seed, it begins at a random time and wraps round.
    """

    def question(self) -> Question | None:
        first = min((each for own in self._starts for each in own), key=lambda e: e[2:]).start
        waiting = [each for own in self._options() for each in own if each.unknown]
        waiting.sort(key=lambda each: (each.start < first, each.start, each.unknown))
        return self._about(self._unknown(waiting[0])[0][0], waiting) if waiting else None


def cost_of(plan: Iterable[Option]) -> int:
    return sum(each.cost for each in plan)


def _starts_of(situation: Situation, seed: int | None) -> list[list[Option]]:
    """The options before any price is known. They do not depend on what the people are called."""
    bits: dict[Hour, int] = {}
    found = []
    for people, length, starts in situation.meetings:
        options = []
        for start in starts:
            hours = [(person, hour) for person in people for hour in range(start, start + length)]
            taken = sum(bits.setdefault(hour, 1 << len(bits)) for hour in hours)
            busy = tuple(hour for hour in hours if hour in situation.busy)
            options.append(Option(0, len(busy), 0, start, taken, busy))
        found.append(options)
    if seed is None:
        return found
    random = Random(f"{seed} {[each.unknown for own in found for each in own]}")
    return [[each._replace(tie_break=random.random()) for each in own] for own in found]


def _most_pressed(options: Sequence[list[Option]]) -> int | None:
    """Of the meetings whose first options clash, the one that would lose most by giving way."""
    seen = twice = 0
    for own in options:
        twice |= seen & own[0].taken
        seen |= own[0].taken
    losses = {
        n: own[1].cost - own[0].cost if own[1:] else math.inf
        for n, own in enumerate(options)
        if own[0].taken & twice
    }
    return max(losses, key=losses.__getitem__, default=None)
