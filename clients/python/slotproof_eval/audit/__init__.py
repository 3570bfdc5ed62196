"""Sends sets of tasks to the oracle's audit, and reads its reports."""
