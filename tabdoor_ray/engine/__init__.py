"""Running a sweep: searches become packs, and packs become Tune trials."""
