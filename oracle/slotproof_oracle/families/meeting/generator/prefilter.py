"""Discards hopeless attempts in bulk, with one 48-bit mask of starts for each person and day.

It only saves time. It rejects an attempt when a criterion fails by a clear margin, and the scorer
decides on all the others, so rounding here can never change which attempt is kept.
"""

import numpy as np

from slotproof._families.meeting.slots import SLOTS_PER_DAY, SLOTS_PER_HOUR
from slotproof_oracle.core.generation.keyed_arrays import Floats, Ints
from slotproof_oracle.families.meeting.ablations import BLANKS, best_checked
from slotproof_oracle.families.meeting.generator.attempts import Attempts, Blocks
from slotproof_oracle.families.meeting.teams import Flags, Starts, Teams, scores_of

PASSED = -1
_MARGIN = 1e-7
# More checks only earn more, so a task that is too easy with this many is too easy with any more.
_MOST_CHECKS = 16
_BITS_BELOW: Ints = (1 << np.arange(SLOTS_PER_DAY + 1, dtype=np.int64)) - 1


def prefilter(batch: Attempts) -> Ints:
    """For each attempt, the position in CONFIG_CRITERIA of the first that fails, or PASSED."""
    config = batch.config
    absent = _overlapping(batch, batch.busy) | ~_within_local_hours(batch)
    first = SLOTS_PER_HOUR * batch.search_start
    last = SLOTS_PER_HOUR * batch.search_end - batch.length
    in_horizon = np.arange(config.window_days_range[1]) < batch.days[:, None]
    starts = _span(first, last)[:, None] * in_horizon
    starts &= ~np.bitwise_or.reduce(absent * batch.required[:, :, None], axis=1)
    room_exists = np.arange(config.room_count_range[1]) < batch.rooms[:, None]
    valid = (starts[:, None, :] & ~_overlapping(batch, batch.taken)) * room_exists[:, :, None]

    count = np.bitwise_count(valid).sum(axis=(1, 2), dtype=np.int64)
    total = (last - first + 1) * batch.days * batch.rooms
    too_few = count < config.min_valid_candidates
    too_many = count / total > config.max_valid_ratio

    worth_scoring = np.bitwise_or.reduce(valid, axis=1) * ~(too_few | too_many)[:, None]
    row, day, slot = _set_bits(worth_scoring)
    rooms = (valid[row, :, day] >> slot[:, None] & 1).sum(axis=1)
    teams, valid_starts = batch.teams(), _starts(batch, absent, row, day, slot)
    score = scores_of(teams, valid_starts)
    best = np.zeros(len(count))
    np.maximum.at(best, row, score)
    surely_near = score >= best[row] - config.near_optimal_delta + _MARGIN
    near = np.bincount(row, rooms * surely_near, len(count)) * (best > _MARGIN)
    baseline = np.bincount(row, rooms * score, len(count)) / total

    unsocial = too_easy = np.zeros(len(count), np.bool_)
    if config.social_hours_range != (0, 24):
        top = score >= best[row] - _MARGIN
        social = np.bincount(row[top], _is_social(batch, row[top], slot[top]), len(count))
        unsocial = (social == 0) & (best > _MARGIN)
    if config.max_cheap_policy_ratio < 1:
        cheap = _best_cheap_scores(batch, count, np.repeat(row, rooms), np.repeat(score, rooms))
        too_easy = cheap > config.max_cheap_policy_ratio * best + _MARGIN

    failures = [
        too_few,
        too_many,
        baseline > config.max_random_baseline_score + _MARGIN,
        near > config.max_near_optimal_count,
        best < config.min_best_score - _MARGIN,
        unsocial,
        too_easy,
    ]
    if config.max_ablation_ratio < 1:
        hopeful = ~np.any(failures, axis=0)
        failures.append(_ablation_suffices(batch, teams, valid_starts, score, best, hopeful))
    return np.select(failures, list(range(len(failures))), PASSED)


def _starts(batch: Attempts, absent: Ints, row: Ints, day: Ints, slot: Ints) -> Starts:
    def table(masks: Ints) -> Flags:
        # A person at a time, so that only the flags grow with starts times people.
        cell, bit = row * masks.shape[2] + day, 1 << slot
        return np.array([own.take(cell) & bit != 0 for own in masks.swapaxes(0, 1)])

    return Starts(row, SLOTS_PER_DAY * day + slot, table(absent), table(_touching(batch)))


def _ablation_suffices(
    batch: Attempts, teams: Teams, starts: Starts, score: Floats, best: Floats, hopeful: Flags
) -> Flags:
    """Tries each ablation but `no_calendars` on the attempts that are still `hopeful`."""
    config, suffices = batch.config, np.zeros_like(hopeful)
    for blank in BLANKS.values():
        left = hopeful & ~suffices & (best > 0)
        kept = left[starts.task]
        if not kept.any():
            break
        starts, score, (blanked, has_input) = starts.only(kept), score[kept], blank(teams)
        rows = np.flatnonzero(left)
        earned = best_checked(blanked, starts, score, config.score_check_budget)
        too_much = earned > config.max_ablation_ratio * best[rows] + _MARGIN
        suffices[rows] = too_much & has_input[rows]
    return suffices


def _is_social(batch: Attempts, row: Ints, slot: Ints) -> Flags:
    opens, closes = (SLOTS_PER_HOUR * hour for hour in batch.config.social_hours_range)
    social = np.ones(len(row), np.bool_)
    for person in range(batch.offset.shape[1]):
        local = (slot + SLOTS_PER_HOUR * batch.offset[row, person]) % SLOTS_PER_DAY
        within = (local >= opens) & (local + batch.length[row] <= closes)
        social &= within | ~batch.required[row, person]
    return social


def _best_cheap_scores(batch: Attempts, count: Ints, row: Ints, score: Floats) -> Floats:
    """The better of `earliest_valid` and `valid_checks`, which no random policy beats.

    `row` and `score` list the valid windows, by attempt and then by start.
    """
    valid, rank = count[row], np.arange(len(row)) - np.searchsorted(row, row)
    earliest = np.bincount(row, score * (rank == 0), len(count))
    draws = np.minimum(valid, min(max(1, batch.config.score_check_budget), _MOST_CHECKS))
    # The window of each rank is the best drawn if it is drawn and all the other draws lie below it.
    chance = draws / valid
    for other in range(1, draws.max(initial=0)):
        lies_below = np.maximum(0, valid - rank - other) / np.maximum(1, valid - other)
        chance *= np.where(other < draws, lies_below, 1)
    # A score is at most 1, so one key sorts by attempt and then by score, in half the time.
    descending = score[np.argsort(2 * row - score)]
    return np.maximum(earliest, np.bincount(row, chance * descending, len(count)))


def _within_local_hours(batch: Attempts) -> Ints:
    length = batch.length[:, None]
    hard_first = np.ceil(SLOTS_PER_HOUR * batch.hard_start).astype(np.int64)
    hard_end = np.floor(SLOTS_PER_HOUR * batch.hard_end).astype(np.int64)
    first = np.where(batch.has_hard_bounds, hard_first, 0)
    last = np.where(batch.has_hard_bounds, hard_end, SLOTS_PER_DAY).clip(max=SLOTS_PER_DAY - 1)
    day = np.arange(batch.config.window_days_range[1])
    masks = np.zeros((*first.shape, len(day)), np.int64)
    # A UTC day holds parts of up to two local days.
    for days_ahead in (-1, 0, 1):
        shift = SLOTS_PER_DAY * days_ahead - SLOTS_PER_HOUR * batch.offset
        in_horizon = (day + days_ahead >= 0) & (day + days_ahead < batch.days[:, None])
        masks |= _span(first + shift, last - length + shift)[:, :, None] * in_horizon[:, None, :]
    return masks


def _overlapping(batch: Attempts, blocks: Blocks) -> Ints:
    length = batch.length[:, None, None]
    return _by_day(batch, blocks, _span(blocks.begin - length + 1, blocks.end - 1))


def _touching(batch: Attempts) -> Ints:
    blocks, length = batch.busy, batch.length[:, None, None]
    before = blocks.begin - length
    masks = _by_day(batch, blocks, _span(before, before) | 1 << blocks.end)
    # A block that ends or begins at midnight also touches a meeting on the next or previous day.
    masks[:, :, 1:] |= masks[:, :, :-1] >> SLOTS_PER_DAY
    at_midnight = _by_day(batch, blocks, (blocks.begin == 0) << (SLOTS_PER_DAY - length))
    masks[:, :, :-1] |= at_midnight[:, :, 1:]
    return masks


def _by_day(batch: Attempts, blocks: Blocks, bits: Ints) -> Ints:
    """The union of each owner's blocks' bits, day by day."""
    attempts, owners, most = bits.shape
    days = batch.config.window_days_range[1]
    cells = np.arange(attempts * owners).reshape(attempts, owners, 1) * days + blocks.day
    drawn: Flags = np.arange(most) < blocks.count[:, :, None]
    masks = np.zeros(attempts * owners * days, np.int64)
    np.bitwise_or.at(masks, cells.ravel(), (bits * drawn).ravel())
    return masks.reshape(attempts, owners, days)


def _span(first: Ints, last: Ints) -> Ints:
    """The bits from first to last, both included, that lie within a day."""
    bits: Ints = _BITS_BELOW.take(last + 1, mode="clip") & ~_BITS_BELOW.take(first, mode="clip")
    return bits


def _set_bits(masks: Ints) -> tuple[Ints, Ints, Ints]:
    row, day = np.nonzero(masks)
    which, slot = np.nonzero(masks[row, day][:, None] >> np.arange(SLOTS_PER_DAY) & 1)
    return row[which], day[which], slot
