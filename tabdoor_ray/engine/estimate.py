"""What a sweep would train, and about how long that would take."""

from pathlib import Path

import pandas as pd

from tabdoor_ray.engine.cluster import Cluster
from tabdoor_ray.engine.progress import Progress
from tabdoor_ray.engine.study import Study
from tabdoor_ray.results import files
from tabdoor_ray.sweep.sweep import Sweep


def estimate_sweep(sweep: Sweep, out: Path, address: str | None, quiet: bool) -> pd.DataFrame:
    """Return a row for each dataset and model. Runs recorded in `out` count as done."""
    from tabdoor_ray.engine.placing import by_arm, place_on
    from tabdoor_ray.engine.probe import seconds_a_run

    records, rows = files.finished_runs(out), []
    with Cluster(address) as cluster:
        study = Study(sweep, cluster.start, Progress(quiet).note)
        for seeker in study.seekers:
            seeker.advance(records)
        cluster.start()
        placements = place_on(cluster.nodes(), study.seekers, sweep)
        trials = {m.label: m.item.tuning.trials for m in study.models if m.item.tuning}
        for arm, seekers in by_arm(study.seekers).items():
            placement, labels = placements[arm], seekers[0].thresholds[0].labels
            controls = {run.training for each in seekers for run in each.wanted if not run.rows}
            runs = placement.runs + len(controls) + trials.get(labels["model"], 0)
            seconds = seconds_a_run(seekers[0].arm, placement, sweep.resources.plain) if runs else 0
            busy = min(placement.workers, -(-placement.first_round // placement.pack_size))
            rows.append(
                {
                    "dataset": labels["dataset"],
                    "model": labels["model"],
                    "thresholds": len(seekers),
                    "max_runs": runs,
                    "pack_size": placement.pack_size,
                    "workers": placement.workers,
                    "gpu_share": placement.shape.gpus,
                    "seconds_a_run": seconds,
                    "minutes": runs * seconds / busy / 60,
                }
            )
    return pd.DataFrame(rows)
