"""A parser of the train grammar reads train requests, and not those of the eval split."""

import pytest

from slotproof_oracle.families.workspace.generator.grammar.rules import rules_of
from tests.harness.wording import check
from tests.support.workspace_tasks import SMALL, sample


@pytest.mark.long
def test_one_step_requests_of_the_eval_split_are_held_out():
    shares = check.measure(*(check.draw("easy", split, 25, **SMALL) for split in ("train", "eval")))
    assert shares.is_met, shares
    assert shares.eval_by_keywords > 0


@pytest.mark.parametrize("split", ["train", "eval"])
@pytest.mark.long
def test_the_words_of_a_chain_lead_back_to_its_intent(split):
    tasks = sample(split)[1:60:2]
    assert [task.request for task in check.misread(rules_of(split), tasks)] == []


def test_a_request_that_differs_from_its_intent_in_one_field_is_misread():
    tasks = check.draw("easy", "train", 3, kinds="create", **SMALL)
    assert check.misread(rules_of("train"), tasks) == []
    retitled = [t.model_copy(update={"request": t.request.replace(' "', ' "Big ')}) for t in tasks]
    assert check.misread(rules_of("train"), retitled) == retitled
