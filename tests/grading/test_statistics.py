from itertools import combinations
from statistics import fmean

import pytest

from slotproof._runs.statistics import RunningMean, student_975
from slotproof._runs.summary import Summary, TaskTally


@pytest.mark.parametrize(
    ("degrees", "tabled"),
    [(1, 12.706), (5, 2.571), (6, 2.447), (10, 2.228), (30, 2.042), (10**6, 1.960)],
)
def test_students_t_matches_the_tables(degrees, tabled):
    assert student_975(degrees) == pytest.approx(tabled, abs=5e-4)


def test_an_interval_by_hand():
    running = RunningMean()
    running.add(0.4)
    assert running.interval() is None
    running.add(0.5)
    running.add(0.6)
    reach = 4.302653 * 0.1 / 3**0.5
    assert running.interval() == pytest.approx((0.5 - reach, 0.5 + reach))


def tally(*passes, failures=0):
    result = TaskTally()
    for passed in passes:
        result.add(passed, {"submission_optimal": passed}, [])
    for _ in range(failures):
        result.add_failure()
    return result


def test_pass_rates_are_the_means_over_every_choice_of_rollouts():
    passes = (1, 0, 0, 1, 1, 0, 0)
    summary = Summary()
    summary.add(tally(*passes))
    rates = summary.as_json()
    for k in range(1, 8):
        assert rates["pass_at_k"][str(k)] == pytest.approx(fmean(map(any, combinations(passes, k))))
        assert rates["pass_hat_k"][str(k)] == pytest.approx(
            fmean(map(all, combinations(passes, k)))
        )


def test_more_rollouts_of_the_same_tasks_do_not_narrow_the_interval():
    def interval(rollouts):
        summary = Summary()
        for passed in (0, 1) * 10:
            summary.add(tally(*[passed] * rollouts))
        return summary.as_json()["interval_95"]["reward"]

    assert interval(1) == interval(50) == pytest.approx([0.26, 0.74], abs=0.001)


def test_failures_are_counted_apart():
    summary = Summary()
    summary.add(tally(1, failures=1))
    summary.add(tally(failures=2))
    result = summary.as_json()
    assert (result["mean"]["reward"], result["mean_reward_with_failed_as_zero"]) == (1, 0.25)
    assert (result["episodes"], result["failed"], result["coverage"]) == (4, 3, 0.25)
