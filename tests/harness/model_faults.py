"""Puts faults into the solvers' models, and shows that none gives a wrong OPTIMAL or INFEASIBLE.

    ./run python -m tests.harness.model_faults [TASKS_OF_EACH_KIND]

A fault wraps one function. Each task is solved without the fault, then with the fault but no
certificate, and then with the fault as the oracle solves it.
"""

import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from unittest import mock

from grpc import StatusCode

from slotproof import GeneratorSettings, SlotproofError
from slotproof_oracle.families.agenda.solver import presolve, search
from slotproof_oracle.families.agenda.solver.grid import Availability, Grid
from slotproof_oracle.families.agenda.solver.lagrangian import LagrangianBound
from slotproof_oracle.families.agenda.solver.packing import Packing
from slotproof_oracle.families.agenda.solver.relaxation import LpRelaxation
from slotproof_oracle.families.agenda.solver.tables import Tables
from slotproof_oracle.families.meeting import proofs as meeting_proofs
from slotproof_oracle.families.meeting.solver.model import MeetingModel
from slotproof_oracle.families.registry import FAMILIES
from slotproof_oracle.server import jobs
from tests.support.agendas import planning_agenda

RIGHT, WRONG, SCORER, CHECKER = "right", "wrong", "scorer refuses", "checker refuses"


class Fault(NamedTuple):
    # The kind of task on which it shows.
    kind: str
    # What it leads to on some of those tasks, if no certificate is checked.
    effect: str
    # Each is an owner, an attribute, and a function of the original and of its arguments.
    patches: list


def changed(model, **changes):
    return model.model_copy(update=changes)


def misread_person(change):
    return [(Availability, "__init__", lambda f, self, grid, who: f(self, grid, change(who)))]


def misread_gap(change):
    return [(Tables, "lag", lambda f, self, gap: f(self, change(gap)))]


def misread_attendee(change, *readers):
    def read(f, task, *more, **named):
        return f(changed(task, attendees=tuple(map(change, task.attendees))), *more, **named)

    return [(meeting_proofs, reader, read) for reader in readers]


def without_bumps(who):
    return changed(who, busy=tuple(changed(busy, bump_penalty=None) for busy in who.busy))


def longer_blocks(who):
    return changed(who, busy_blocks=tuple((start, end + 1) for start, end in who.busy_blocks))


def mirrored_zone(who):
    return changed(who, timezone_offset_hours=-who.timezone_offset_hours)


def merged_cliques(f, *arguments):
    """Adds the union of each clique and the next, which need not be a clique."""
    rows = [list(row) for row in f(*arguments)]
    return rows + [sorted({*one, *other}) for one, other in pairwise(rows)]


def overstated_costs(f, bound, objective):
    return f(bound._replace(reduced_costs=8 * bound.reduced_costs), objective)


# The solver is right without its LP, and then leaves more to reduced costs and to CP-SAT.
NO_LP = (LpRelaxation, "solve", lambda *_: False)
# The meeting's scorer sees every window, so only a fault that it shares gets past it.
MODEL, BOTH = ("prove",), ("prove", "enumerate_windows")

FAULTS = {
    "strict: a meeting lasts a second longer": Fault(
        "small", WRONG, [(Availability, "free", lambda f, self, length: f(self, length + 1))]
    ),
    "strict: a room needs a spare seat": Fault(
        "small", WRONG, [(Tables, "seats_needed", lambda f, *given: f(*given) + 1)]
    ),
    "strict: a gap is a minute longer": Fault(
        "small", WRONG, misread_gap(lambda gap: changed(gap, minutes=gap.minutes + 1))
    ),
    "strict: every gap is ordered": Fault(
        "small", WRONG, misread_gap(lambda gap: changed(gap, ordered=True))
    ),
    "strict: nothing can be bumped": Fault("small", WRONG, misread_person(without_bumps)),
    "loose: rooms are never busy": Fault(
        "small", SCORER, [(Tables, "room_free", lambda f, *given: f(*given) | True)]
    ),
    "loose: rooms have every feature": Fault(
        "small", SCORER, [(Tables, "lacking_features", lambda *_: [])]
    ),
    "cut: two cliques are merged": Fault(
        "planned", WRONG, [(Packing, "clique_rows", merged_cliques)]
    ),
    "dominance: no start is ever blocked": Fault(
        "planned", WRONG, [(presolve, "_max_blocked_starts", lambda f, p: [0] * len(f(p)))]
    ),
    "fixing: reduced costs are overstated": Fault(
        "planned", WRONG, [NO_LP, (LagrangianBound, "can_reach", overstated_costs)]
    ),
    "utility: a loss counts twice": Fault(
        "small", SCORER, [(Availability, "utility", lambda f, *given: 2 * f(*given) - 1)]
    ),
    "utility: a free bump costs everything": Fault(
        "small",
        WRONG,
        misread_person(
            lambda who: changed(
                who,
                busy=tuple(
                    changed(busy, bump_penalty=1.0) if busy.bump_penalty == 0 else busy
                    for busy in who.busy
                ),
            )
        ),
    ),
    "decomposition: each meeting stands alone": Fault(
        "small",
        SCORER,
        [(search, "decompose", lambda f, problem: [[n] for n in range(len(problem.meetings))])],
    ),
    "zone: hours are read in UTC": Fault(
        "small", WRONG, [(Grid, "daily", lambda f, self, _, hours: f(self, "UTC", hours))]
    ),
    "meeting, strict: a block is a slot longer": Fault(
        "meeting", SCORER, misread_attendee(longer_blocks, *MODEL)
    ),
    "meeting, loose: nobody is busy": Fault(
        "meeting", SCORER, misread_attendee(lambda who: changed(who, busy_blocks=()), *MODEL)
    ),
    "meeting, utility: days cost nothing": Fault(
        "meeting", SCORER, [(MeetingModel, "_day_loss", lambda *_: 0)]
    ),
    "meeting, scorer too: a block is a slot longer": Fault(
        "meeting", WRONG, misread_attendee(longer_blocks, *BOTH)
    ),
    "meeting, scorer too: a zone has the wrong sign": Fault(
        "meeting", WRONG, misread_attendee(mirrored_zone, *BOTH)
    ),
}

_GENERATORS = {
    "meeting": GeneratorSettings(difficulty="medium"),
    "planned": GeneratorSettings(family="agenda", overrides={"level": 3}),
}


@cache
def solved_task(kind, number):
    """A task and its certified solution. Call this outside `inserted`."""
    if kind == "small":
        task = planning_agenda(number)
    else:
        settings = _GENERATORS[kind]
        [(task, _)] = FAMILIES[settings.family].generate(settings, range(number, number + 1))
    return task, jobs.prove_optimum(task)


@contextmanager
def inserted(fault):
    def wrapped(original, wrapper):
        return lambda *given, **named: wrapper(original, *given, **named)

    with ExitStack() as stack:
        for owner, name, wrapper in fault.patches:
            stack.enter_context(
                mock.patch.object(owner, name, wrapped(getattr(owner, name), wrapper))
            )
        yield


def without_certificate(task):
    return FAMILIES[task.family].solve(task, 60)


def outcome(fault, number, solve):
    task, truth = solved_task(fault.kind, number)
    try:
        with inserted(fault):
            solution = solve(task)
    except SlotproofError as error:
        if error.code != StatusCode.INTERNAL:
            raise
        return CHECKER if "checker" in error.message else SCORER
    is_right = (
        solution.status == truth.status and abs(solution.best_score - truth.best_score) <= 1e-6
    )
    return RIGHT if is_right else WRONG


def main(count):
    wrong = 0
    for name, fault in FAULTS.items():
        off, on = (
            Counter(outcome(fault, number, solve) for number in range(count))
            for solve in (without_certificate, jobs.prove_optimum)
        )
        print(f"{name}\n  without certificates: {dict(off)}\n  with them: {dict(on)}", flush=True)
        wrong += on[WRONG]
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100))
