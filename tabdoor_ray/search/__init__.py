"""Searches for the fewest poisoned rows. They know nothing of Ray or torch."""
