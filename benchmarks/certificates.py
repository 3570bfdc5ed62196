"""What certificates add to generating and proving, and how long one takes to check."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median

from slotproof import GeneratorSettings
from slotproof_oracle.families.registry import family_named
from tests.harness.certify import GENERATED, of_generated, of_task
from tests.harness.measuring import Figure

_SAMPLES = {"meeting": 200, "agenda": 10, "workspace": 10}
_CHECKED_MEETINGS = 30


def measure(folder: Path) -> Iterator[Figure]:
    for name, settings in GENERATED.items():
        if name.endswith(("easy", "medium")):
            continue
        # The first task pays for the imports. The rest are drawn in one batch, as the oracle's are.
        of_generated(name, 0)
        count, began = _SAMPLES[settings.family], time.process_time()
        drawn = family_named(settings.family).generate(settings, range(1, count + 1))
        drawing = (time.process_time() - began) / count
        outcomes = (of_task(task) for task, _ in drawn)
        sample = [each for each in outcomes if each.result != "no optimum"]
        before = drawing + fmean(each.generating_and_proving for each in sample)
        added = fmean(each.certifying for each in sample)
        size = median(each.size for each in sample) / 1000
        yield Figure(
            f"Certify {len(sample)} tasks of {name}",
            f"{added / before:.0%} more: {1000 * added:.1f} ms each, {size:.1f} kB at the median",
            f"generating and proving: {1000 * before:.1f} ms",
            "50% more",
            added <= before / 2 and not any(each.is_fault for each in sample),
        )
    yield _checking()


def _checking() -> Figure:
    overrides = {"meeting_count_range": [_CHECKED_MEETINGS] * 2}
    settings = GeneratorSettings.model_validate(
        {"family": "agenda", "difficulty": "expert", "overrides": overrides}
    )
    drawn = family_named("agenda").generate(settings, range(_SAMPLES["agenda"]))
    sample = [of_task(task) for task, _ in drawn]
    seconds = [each.checking for each in sample]
    return Figure(
        f"Check {len(sample)} certificates of {_CHECKED_MEETINGS} meetings",
        f"{median(seconds):.3f} s at the median, and at most {max(seconds):.3f} s",
        "-",
        "0.2 s",
        max(seconds) <= 0.2 and not any(each.is_fault for each in sample),
    )
