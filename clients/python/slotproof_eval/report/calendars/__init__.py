"""Draws an answer to a task of each family as blocks on a calendar."""
