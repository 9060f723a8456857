"""Which plots a study has."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from tabdoor_ray.results.plots import curves, defences, features, thresholds
from tabdoor_ray.results.plots.chart import Plot
from tabdoor_ray.results.study import Study

Maker = Callable[[Study, int | None], Plot]

# By the name of `Results.plot_*`: the makers, and what a sweep needs to have any such plot.
KINDS: dict[str, tuple[Iterable[Maker], str]] = {
    "thresholds": ([thresholds.threshold_plot], "a threshold"),
    "curves": ([curves.curve_plot], "a finished run"),
    "importance": ([features.importance_plot], "two triggers with `importance: true`"),
    "distributions": (
        [features.distance_plot, features.distribution_plot],
        "a trigger in one feature of a table",
    ),
    "defences": (
        [curves.detection_plot, defences.scan_plot, defences.pruning_plot],
        "a poisoned run behind one of its `defences`",
    ),
    "attention": ([curves.attention_plot], "a model with `concentration: true`"),
}


def plots(kind: str, study: Study, top: int | None = None) -> list[Plot]:
    """Return the plots that have something to show, of the `top` weakest triggers."""
    if study.is_defended and kind in ("importance", "distributions"):
        return []  # the undefended study shows the same features
    total = len(study.thresholds)
    cut = f", the weakest {top} of {total:,}" if top and top < total else ""
    made = (make(study, top) for make in KINDS[kind][0])
    return [replace(plot, title=plot.title + cut) for plot in made if plot.charts]
