"""Draws the tasks of any generator's settings, handing each task of a mix to its family.

Task i of a mix is task i of its part, with the kind fixed. So no two tasks share their draws, even
if two parts have the same settings.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache

from slotproof._errors import FieldViolation, SlotproofError
from slotproof._families.registry import Task
from slotproof._generation import GeneratorSettings, Source, settings_of, source_at, sources_of
from slotproof._interleaving import interleaved
from slotproof._text import quoted
from slotproof_oracle.core.family import KindShare, SampledTask
from slotproof_oracle.families.registry import family_named


def sampled(
    settings: GeneratorSettings, indices: range, only_family: str | None = None
) -> Iterator[tuple[SampledTask[Task], GeneratorSettings]]:
    """Yields each task with the settings that drew it. Bad settings fail even with no indices."""
    if settings.mix is None:
        for each in family_named(settings.family).generate(settings, indices):
            yield each, settings
        return
    kinds = _checked_kinds(settings.model_dump_json(exclude={"seed", "split"}))
    for index in indices:
        source, number = source_at(settings, index)
        part = settings_of(settings, source)
        if only_family not in (None, part.family):
            continue
        if kinds[source]:
            part = _in_turn(part, kinds[source], source, number)
        with _naming_the_part(settings, source):
            (each,) = family_named(part.family).generate(part, range(index, index + 1))
        yield each, part


@lru_cache(maxsize=16)
def _checked_kinds(settings_json: str) -> dict[Source, list[KindShare]]:
    """Checks every part, so that a bad one stops a run at its first task and not hours later."""
    settings, kinds = GeneratorSettings.model_validate_json(settings_json), {}
    for source in sources_of(settings):
        part = settings_of(settings, source)
        with _naming_the_part(settings, source):
            family_named(part.family).generate(part, range(0))
            kinds[source] = family_named(part.family).kinds(part)
    return kinds


def _in_turn(
    part: GeneratorSettings, kinds: list[KindShare], source: Source, number: int
) -> GeneratorSettings:
    """The settings of a source's task `number`, which fix its kind and that kind's variant."""
    key = f"{part.split} {part.seed} {source.position} {source.level}"
    kind, number = interleaved([each.weight for each in kinds], key, number)
    variants = kinds[kind].variants
    variant, _ = interleaved([Fraction(1)] * len(variants), f"{key} {kind}", number)
    return part.model_copy(update={"overrides": part.overrides | variants[variant]})


@contextmanager
def _naming_the_part(settings: GeneratorSettings, source: Source) -> Iterator[None]:
    try:
        yield
    except SlotproofError as error:
        at, name = f"mix[{source.position}]", (settings.mix or ())[source.position].name
        fields = [FieldViolation(f"{at}.{field}", why) for field, why in error.field_violations]
        raise SlotproofError(error.code, f"{at} ({quoted(name)}): {error}", fields) from None
