"""Serves an episode's tools as Google Calendar's REST API."""
