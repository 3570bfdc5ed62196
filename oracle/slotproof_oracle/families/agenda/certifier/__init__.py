"""Writes an agenda's certificate, by branch and cut against an optimum that is already known.

It reads the task through the checker, and not through the solver. So it works in the checker's own
numbers, and it finds the better schedule where the solver's model has a fault. Nothing here is
trusted. Start at `parts.certifier`.
"""
