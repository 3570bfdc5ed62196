"""Judges a plan's meetings against the world itself, with no agenda and no code of the compiler."""
