"""Searches for the fewest poisoned rows. They know nothing of Ray or torch."""

from tabdoor_ray.search.grid import GridSearch
from tabdoor_ray.search.protocol import Estimate, Outcome, Search
from tabdoor_ray.search.threshold import DEFAULT_PRECISION, ThresholdSearch

__all__ = ["DEFAULT_PRECISION", "Estimate", "GridSearch", "Outcome", "Search", "ThresholdSearch"]
