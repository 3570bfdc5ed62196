"""A packing as a CP-SAT model, with a boolean for each column."""

from collections import defaultdict

from slotproof_oracle.agenda.model.packing import NO_GUEST, Packing
from slotproof_oracle.cpsat import Model, negated

# One worker and no limit but the caller's, so that a search that ends takes the same path each time.
REPEATABLE = "num_workers:1 catch_sigint_signal:false"


def encode(packing: Packing) -> Model:
    model = Model()
    model.booleans(len(packing))
    _hold_each_meeting_once(model, packing)
    _seat_guests(model, packing)
    for clique in packing.cliques():
        model.require_at_most_one(clique)
    return model


def _hold_each_meeting_once(model: Model, packing: Packing) -> None:
    ways: list[list[int]] = [[] for _ in range(packing.meetings)]
    meetings, guests = packing.columns.meeting.tolist(), packing.columns.guest.tolist()
    for column, (meeting, guest) in enumerate(zip(meetings, guests, strict=True)):
        if guest == NO_GUEST:
            ways[meeting].append(column)
    for columns in ways:
        model.require_exactly_one(columns)


def _seat_guests(model: Model, packing: Packing) -> None:
    """A guest comes only at the meeting's start, and only as many come as its venue seats."""
    venues: defaultdict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    callers: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    table = zip(*(array.tolist() for array in packing.columns), strict=True)
    for column, (meeting, start, _, seats, guest, _) in enumerate(table):
        if guest != NO_GUEST:
            callers[meeting, start].append(column)
        elif seats:
            venues[meeting, start][column] = seats
    for when, guests in callers.items():
        for guest in guests:
            model.require_any([negated(guest), *venues[when]])
        if any(seats < len(guests) for seats in venues[when].values()):
            spare = {column: min(seats, len(guests)) for column, seats in venues[when].items()}
            model.require_between(spare | dict.fromkeys(guests, -1), 0, len(guests))
