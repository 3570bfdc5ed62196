"""Generates requests that take negotiation, which docs/families/negotiation.md describes.

`search.draw_week` draws the numbers, and `presentation.NegotiationPresentation` words them.
"""
