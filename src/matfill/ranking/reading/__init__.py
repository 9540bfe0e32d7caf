"""From the forms in which people keep games and races to `Games`."""
