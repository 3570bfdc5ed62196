"""Builds one part's tree by branch and cut, depth first as the checker reads it.

The LP only suggests multipliers. The checker's own `narrow` decides which cases are closed and
which options are left, so rounding in the LP cannot make a certificate that the checker rejects.
"""

import math
from typing import NamedTuple

import slotproof.checker as checker
from slotproof.checker import AgendaRules, Json, Row
from slotproof_oracle.families.agenda.certifier.branching import Brancher, Split
from slotproof_oracle.families.agenda.certifier.cuts import CellGraph, Cut, Masses, Options
from slotproof_oracle.families.agenda.certifier.relaxation import Branch, Objective, Relaxation

# With this multiplier on a branch's row, no meeting can afford to break the branch.
_FORBIDDING = 10**15
_PENALTY_FACTOR = 100
# The penalty, and so the scale of the multipliers, in a proof of infeasibility.
_REFUTING_UNIT = 10**6
# Below the root, cutting stops once a round closes less than this share of the gap.
_LEAST_PROGRESS = 0.03
_MIN_ROUNDS = 3


class _Case(NamedTuple):
    lp: Relaxation
    options: Options
    path: list[Branch]


class _Node(NamedTuple):
    multipliers: dict[Cut, int]
    # These are the places, on the path to the node, of the branches whose rows it uses.
    depths: list[int]
    split: tuple[int, ...]


def tree_of(rules: AgendaRules, options: Options, bound: int) -> Json:
    """The `cuts` and `nodes` which show that no schedule of these options is worth more."""
    goal = checker.next_value(options, bound)
    if checker.narrow(options, [], goal, rules.work) is None:
        return {"cuts": [], "nodes": [{"multipliers": []}]}
    return _Search(rules, options, goal).run(options)


class _Search:
    def __init__(self, rules: AgendaRules, options: Options, goal: int) -> None:
        self._work, self._goal, self._graph = rules.work, goal, CellGraph(rules, options)
        self._brancher = Brancher(self._graph, options)
        bests = [max(checker.value_after_paying(o, {}) for o in each) for each in options]
        self._objective = Objective(max(bests), _PENALTY_FACTOR * sum(bests))
        if not goal:
            self._objective = Objective(_REFUTING_UNIT, _REFUTING_UNIT)
        # An LP's value that is below the goal by less than this may be a rounding error.
        self._margin = self._objective.unit * 1e-7 + len(options)
        self._open: list[_Case] = []
        self._nodes: list[_Node] = []

    def run(self, options: Options) -> Json:
        if left := options if self._goal else self._propagate(options):
            lp = Relaxation(self._graph, left, [], self._objective, self._work)
            self._open.append(_Case(lp, left, []))
        while self._open:
            self._visit(self._open.pop())
        used = dict.fromkeys(cut for node in self._nodes for cut in node.multipliers)
        rows, nodes = {cut: number for number, cut in enumerate(used)}, []
        for multipliers, depths, split in self._nodes:
            listed = [[rows[cut], multiplier] for cut, multiplier in multipliers.items()]
            listed += [[len(rows) + depth, _FORBIDDING] for depth in depths]
            nodes.append({"multipliers": listed})
            if split:
                nodes[-1]["split"] = self._graph.terms(split)
        return {"cuts": list(map(self._graph.as_json, rows)), "nodes": nodes}

    def _propagate(self, options: Options) -> Options | None:
        """Follows the ordered gaps. An LP needs many cuts to see that a chain is too long."""
        left: Options | None = options
        while left and (cut := self._graph.too_soon(left)):
            self._nodes.append(_Node({cut: _FORBIDDING}, [], ()))
            rows = [(_FORBIDDING, self._row(cut.cells, cut.limit))]
            left = checker.narrow(left, rows, self._goal, self._work)
        return left

    def _visit(self, case: _Case) -> None:
        gap, masses, multipliers = self._cut(case)
        path = case.path
        depths = [
            n for n, branch in enumerate(path) if branch.is_about_person or n + 1 == len(path)
        ]
        rows = [(y, self._row(cut.cells, cut.limit)) for cut, y in multipliers.items()]
        for branch in (path[depth] for depth in depths):
            rows.append(
                (_FORBIDDING, self._row(branch.cells, *((-1, -1) if branch.holds else (0, 1))))
            )
        left = checker.narrow(case.options, rows, self._goal, self._work)
        if left is None:
            self._brancher.note_leaf(multipliers)
            self._nodes.append(_Node(multipliers, depths, ()))
            return
        if not (splits := self._brancher.splits(masses)):
            what = "a schedule that scores higher" if self._goal else "a valid schedule"
            raise checker.RejectedError(f"the search for a certificate found {what}")
        narrowed = _Case(case.lp.renewed(left, masses), left, path)
        if self._goal:
            split = self._brancher.strongest(splits, lambda s: self._progress(narrowed, gap, s))
        else:
            split = self._brancher.most_in_conflict(splits, left)
        branches = self._brancher.branches(split, left)
        self._nodes.append(_Node(multipliers, depths, branches[0].cells))
        self._open += [narrowed._replace(path=[*path, branch]) for branch in reversed(branches)]

    def _cut(self, case: _Case) -> tuple[float, Masses, dict[Cut, int]]:
        """Adds cuts while they help. Returns the gap that is left, and the LP's solution."""
        case.lp.restrict(case.options, case.path)
        gaps = [math.inf] * _MIN_ROUNDS
        while True:
            gaps.append(gap := self._gap(case.lp))
            masses, multipliers = case.lp.solution()
            stalled = case.path and gaps[-_MIN_ROUNDS] - gap < _LEAST_PROGRESS * gap
            if gap < 0 or (stalled and self._brancher.splits(masses)):
                break
            if not (cuts := self._graph.separate(masses, case.lp.live)):
                break
            case.lp.add_cuts(cuts)
        return gap, masses, multipliers

    def _gap(self, lp: Relaxation) -> float:
        """How far the LP's value has yet to fall."""
        return lp.solve() - self._goal + self._margin

    def _progress(self, case: _Case, gap: float, split: Split) -> float:
        """The geometric mean of the shares of the gap that the split's two cases close."""
        product, gap = 1.0, max(gap, self._margin)
        for branch in self._brancher.branches(split, case.options):
            case.lp.restrict(case.options, [*case.path, branch])
            product *= min(max(1 - self._gap(case.lp) / gap, 1e-4), 1)
        return math.sqrt(product)

    def _row(self, cells: tuple[int, ...], limit: int, sign: int = 1) -> Row:
        return Row([self._graph.cells[cell] for cell in cells], limit, sign)
