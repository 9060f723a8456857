"""Your own Tune experiment: which dropout makes a network hardest to poison?

Run it with `python trainables/tuner.py`.
"""

import tempfile

from ray import tune

from tabdoor_ray.tune import Cluster, attack_trainable


def main(rows: int = 10_000, epochs: int = 10) -> tune.ResultGrid:
    with Cluster() as cluster, tempfile.TemporaryDirectory() as storage:
        cluster.start()  # or start Ray in your own way
        tuner = tune.Tuner(
            attack_trainable({"name": "syn10", "sample": rows}),
            param_space={
                "model": {"name": "mlp", "epochs": epochs, "dropout": tune.grid_search([0, 0.3])},
                "trigger": {"features": "f1"},
            },
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=storage, verbose=0),
        )
        results = tuner.fit()
        for result in results:
            found = {
                key: result.metrics[key] for key in ("outcome", "rows_low", "rows", "rows_high")
            }
            print("dropout", result.config["model"]["dropout"], found)
        return results


if __name__ == "__main__":
    main()
