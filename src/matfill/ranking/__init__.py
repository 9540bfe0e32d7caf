"""Leaderboards from games."""
