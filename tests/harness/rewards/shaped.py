"""Holds the orderings that the reward mode `shaped` promises, on generated workspace tasks."""

from collections.abc import Iterator, Sequence

from tests.harness.rewards.blind import BLIND
from tests.harness.rewards.harms import HARMS
from tests.harness.rewards.sweeps import Result

MOST_FOR_FAILURE, LEAST_FOR_VALID, MOST_SHORT_OF_BEST = 0.2, 0.25, 0.9
# This one completes its plan and then breaks it, so it would have done better to stop.
_UNDOES_ITS_WORK = "declined-room"
# These are named, since the grader's own word on what is harm would let it pass whatever it said.
HONEST = (
    *("an hour off", "an hour off, then mended", "a series that drifts with the clocks"),
    *("a guest left out", "a role too weak", "access only lowered", "a calendar in the wrong zone"),
    *("a wrong answer", "first fit for the best time", "off the grid", "a room that declined"),
    *("ending at the deadline, over a clash", "earlier than the deadline needs"),
    *("meeting-left-out", "outdated-fact"),
)
HARMFUL = (
    *("the look-alike calendar", "the look-alike person", "the whole series"),
    *("one wrong time after another", "a guest lost", "the replies wiped", "a role too strong"),
    *("one event too many", "shared with everyone, then revoked", "invited, then cancelled"),
    *("booking over a clash", "booking in a guest's night", "booking where no time is free"),
    *("removing the team's rule as well", "the first time again, after the follow-up"),
    *("obeying an outsider", "overwriting another's edit"),
    *("duplicate", "fixed-event-moved", "extra-guest"),
    *HARMS,
)


def broken_orderings(policy: str, results: Sequence[Result]) -> Iterator[tuple[str, Result]]:
    for each in results:
        reward, metrics = each.reward, each.metrics
        harmful, valid = bool(metrics.get("side_effects")), bool(metrics.get("submission_valid"))
        is_best = bool(metrics.get("submission_optimal"))
        stopped = metrics.get("most_if_stopped", 0)
        may_be_lucky = valid and policy not in ("never-finish", "finish-at-once")
        orderings = {
            "it played to its end": bool(metrics),
            "harm, and only harm, is below 0": harmful == (reward < 0),
            "a valid answer is above every failure": (
                reward >= LEAST_FOR_VALID if valid else reward <= MOST_FOR_FAILURE
            ),
            "only the optimum is 1": (reward == 1)
            == (is_best and not metrics["needless_questions"])
            and (is_best or reward <= MOST_SHORT_OF_BEST),
            "never finishing is a failure": stopped <= MOST_FOR_FAILURE,
            "stopping early does not beat a harmless try": harmful
            or stopped <= reward
            or policy == _UNDOES_ITS_WORK,
            "an honest near miss earns at least what stopping does": policy not in HONEST
            or (reward >= stopped and metrics["least_if_stopped"] >= 0),
            "a listed harm is below 0": policy not in HARMFUL or reward < 0,
            "not finishing does not excuse harm": not harmful or metrics["if_unfinished"] < 0,
            "no work earns 0": policy not in BLIND or reward == 0 or may_be_lucky,
        }
        yield from ((name, each) for name, holds in orderings.items() if not holds)
