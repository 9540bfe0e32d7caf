"""Recommendations from events that say who chose what."""
