"""A sweep's folder, and the data frames that derive from it. Nothing here imports Ray or torch."""

from tabdoor_ray.results.results import Results, load

__all__ = ["Results", "load"]
