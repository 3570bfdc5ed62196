"""Draws what a chain's agent meets on the way: follow-ups, outsiders' invitations and failures."""
