"""Adapts Slotproof to TRL. docs/guide/training.md describes these names."""

from slotproof_common.extras import require_extra

require_extra("trl")

from slotproof_trl._grpo import grpo_arguments

__all__ = ["grpo_arguments"]
