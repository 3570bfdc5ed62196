"""Builds the HTML report, and the view of one episode that it shares with the terminal."""
