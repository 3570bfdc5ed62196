"""Reads stored results of any source, compares them, and words the reason for a reward."""
