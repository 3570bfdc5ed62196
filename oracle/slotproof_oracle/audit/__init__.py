"""The audit of a set of tasks, in any family."""
