"""A sweep's folder, and the frames, plots and report that derive from it. No Ray, no torch."""

from tabdoor_ray.results.comparison import compare, compare_text
from tabdoor_ray.results.results import Results, load

__all__ = ["Results", "compare", "compare_text", "load"]
