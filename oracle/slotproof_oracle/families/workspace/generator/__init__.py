"""Generates workspace tasks, which docs/families/workspace-tasks.md describes."""

from slotproof_oracle.families.workspace.generator.sampling import generate, kinds

__all__ = ["generate", "kinds"]
