"""The orderings of the reward mode `shaped` hold for any optimum, baseline and verdict."""

from hypothesis import given
from hypothesis import strategies as st

from slotproof.v1.task_pb2 import REWARD_MODE_SHAPED, Verdict
from slotproof_oracle.core.rewards import OPTIMALITY_TOLERANCE, Optimum, reward_and_metrics

SHARES = st.integers(0, 1000).map(lambda thousandths: thousandths / 1000)


def shaped(optimum, **verdict):
    return reward_and_metrics(Verdict(**verdict), optimum, REWARD_MODE_SHAPED)[0]


@given(st.lists(SHARES, min_size=3, max_size=3, unique=True).map(sorted), SHARES, SHARES, SHARES)
def test_harm_failure_valid_answers_and_the_optimum_are_in_order(scores, share, met, deduction):
    worse, better, best = scores
    optimum = Optimum(best, share * best, tolerance=OPTIMALITY_TOLERANCE)
    low, high, top = (shaped(optimum, valid=True, score=score) for score in scores)
    assert shaped(optimum, harmful=True, progress=met, deduction=deduction) < 0 == shaped(optimum)
    assert (shaped(optimum, progress=met) > 0) == (met > 0)
    assert shaped(optimum, progress=1) < shaped(
        optimum, valid=True, score=worse, deduction=deduction
    )
    assert low < high <= 0.9 < top == 1
    assert shaped(optimum, valid=True, score=better, deduction=deduction) <= high
