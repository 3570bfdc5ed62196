"""Declares the meeting family to the episode service."""

from slotproof_env.core.family import Family
from slotproof_env.families.meeting.prompt import write_prompt
from slotproof_env.families.meeting.tools import TOOLS

FAMILY = Family(prompt=write_prompt, tools=TOOLS, final_answer=lambda window: window)
