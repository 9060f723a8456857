"""Running work on Ray: starting it, sharing tables with workers, and training in Tune trials."""

Wait = tuple[str, float]  # what is being waited for, and since when
