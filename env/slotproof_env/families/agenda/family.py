"""Declares the agenda family to the episode service."""

from slotproof_env.core.family import Family, Labels
from slotproof_env.families.agenda.limits import argument_limit, require_playable
from slotproof_env.families.agenda.prompt import write_prompt
from slotproof_env.families.agenda.tools import TOOLS, final_answer

FAMILY = Family(
    prompt=write_prompt,
    tools=TOOLS,
    argument_limit=argument_limit,
    require_playable=require_playable,
    final_answer=final_answer,
    labels=lambda task: Labels(task.kind, task.level),
)
