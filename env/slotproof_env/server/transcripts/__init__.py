"""Reads transcripts as other harnesses save them, and compares a replay with its record."""
