"""The grammar of a chain's request: its rules as data, their notation, and their expansion."""
