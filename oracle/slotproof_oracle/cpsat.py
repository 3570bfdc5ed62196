"""Writing and solving CP-SAT models, at the speed that millisecond proofs need.

`cp_model.CpModel` imports pandas and costs about as much to fill as these models cost to solve. So
this writes the documented CpModelProto as text and hands it to the binding under `CpSolver`. It is
the only file that touches that binding.
"""

from collections.abc import Iterable, Sequence
from typing import TypeAlias, cast

from ortools.sat.python import cp_model_helper as binding
from ortools.util.python.sorted_interval_list import Domain

from slotproof._models.results import SolveStatus

Variable: TypeAlias = int
Terms: TypeAlias = dict[Variable, int]
# A constant, and the coefficient of each variable.
Affine: TypeAlias = tuple[int, Terms]


def negated(literal: Variable) -> Variable:
    return -literal - 1


class Model:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._variables = 0

    def integer(self, domain: Domain) -> Variable:
        return self._variable(domain.flattened_intervals())

    def between(self, least: int, most: int) -> Variable:
        return self._variable([least, most])

    def boolean(self) -> Variable:
        return self._variable([0, 1])

    def require(self, terms: Terms, domain: Domain, only_if: Variable | None = None) -> None:
        """The sum of the terms lies in the domain."""
        self._linear(terms, domain.flattened_intervals(), only_if)

    def require_equal(self, terms: Terms, value: int, only_if: Variable | None = None) -> None:
        self._linear(terms, [value, value], only_if)

    def require_exactly_one(self, literals: Iterable[Variable]) -> None:
        self._parts.append(f"constraints{{exactly_one{{literals:{list(literals)}}}}}")

    def maximum(self, options: Iterable[Affine], most: int) -> Variable:
        """A new variable, from 0 to `most`, that equals the greatest of the options."""
        target = self._variable([0, most])
        expressions = "".join(
            [f"exprs{{{_terms(terms)} offset:{constant}}}" for constant, terms in options]
        )
        self._parts.append(
            f"constraints{{lin_max{{target{{vars:{target} coeffs:1}}{expressions}}}}}"
        )
        return target

    def maximize(self, terms: Terms) -> None:
        # The proto only minimises.
        flipped = {variable: -coefficient for variable, coefficient in terms.items()}
        self._parts.append(f"objective{{{_terms(flipped)} scaling_factor:-1}}")

    def branch_on(self, variables: Sequence[Variable], reduction: str) -> None:
        self._parts.append(
            f"search_strategy{{variables:{list(variables)} domain_reduction_strategy:{reduction}}}"
        )

    def solve(self, parameters: str, time_limit: float) -> tuple[SolveStatus, list[int]]:
        """The status, and the value of each variable if there is a solution."""
        proto, settings = binding.CpModelProto(), binding.SatParameters()
        if not proto.parse_text_format("".join(self._parts)):
            raise ValueError("CP-SAT could not read the model")
        if not settings.parse_text_format(f"{parameters} max_time_in_seconds:{time_limit!r}"):
            raise ValueError("CP-SAT could not read its parameters")
        solver = binding.SolveWrapper()
        solver.set_parameters(settings)
        response = solver.solve(proto)  # type: ignore[no-untyped-call]
        status = response.status.name
        if status == "MODEL_INVALID":
            raise ValueError(f"CP-SAT refused the model: {response.solution_info}")
        return cast(SolveStatus, status), list(response.solution)

    def _variable(self, intervals: Sequence[int]) -> Variable:
        self._parts.append(f"variables{{domain:{intervals}}}")
        self._variables += 1
        return self._variables - 1

    def _linear(self, terms: Terms, intervals: Sequence[int], only_if: Variable | None) -> None:
        condition = "" if only_if is None else f"enforcement_literal:{only_if} "
        self._parts.append(
            f"constraints{{{condition}linear{{{_terms(terms)} domain:{intervals}}}}}"
        )


def _terms(terms: Terms) -> str:
    return f"vars:{list(terms)} coeffs:{list(terms.values())}" if terms else ""
