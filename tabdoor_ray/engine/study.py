"""From a sweep's settings to its datasets and thresholds. Every refusal comes before training."""

from collections.abc import Callable, Iterator
from importlib.metadata import version

from tabdoor_ray.attacks.measure import victim_rows
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.engine.run import Arm
from tabdoor_ray.engine.threshold import Threshold
from tabdoor_ray.results.files import Record
from tabdoor_ray.sweep.datasets import load
from tabdoor_ray.sweep.sweep import Sweep
from tabdoor_ray.sweep.variants import Variant, labelled

# A model's or a trigger's own `describe` overrides these.
_PLAIN = {"training": "plain", "threat": "data only"}


class Study:
    def __init__(self, sweep: Sweep, start_ray: Callable[[], None], note: Callable[[str], None]):
        self.sweep = sweep
        loaded = [
            Variant(load(spec.item, sweep.seed, start_ray), spec.given) for spec in sweep.datasets
        ]
        self.datasets = labelled(loaded, [each.item.name for each in loaded])
        self.models = labelled(list(sweep.models), [m.item.shown_name() for m in sweep.models])
        self.defences = labelled(list(sweep.defences), [d.item.name for d in sweep.defences])
        for dataset in self.datasets:
            for line in dataset.item.notes:
                note(f"{dataset.item.name}: {line}")
            victim_rows(dataset.item)
            for model in self.models:
                model.item.check(dataset.item)
                for defence in self.defences:
                    defence.item.check(model.item, dataset.item)
        made = (threshold for dataset in self.datasets for threshold in self._thresholds(dataset))
        self.thresholds = list({threshold.id: threshold for threshold in made}.values())

    def describe(self) -> Record:
        """Return what `sweep.json` says of it. That holds no row of the data."""
        libraries = {"tabdoor-ray", "ray", *(n for m in self.models for n in m.item.libraries)}
        return {
            "name": self.sweep.name or self.datasets[0].item.name,
            "settings": self.sweep.describe(),
            "datasets": {each.label: _described(each.item) for each in self.datasets},
            "versions": {name: version(name) for name in sorted(libraries)},
        }

    def _thresholds(self, dataset: Variant[Dataset]) -> Iterator[Threshold]:
        sweep, table = self.sweep, dataset.item
        triggers = [
            (trigger, entry.item.grid or sweep.grid, trigger.facts(table))
            for entry in sweep.triggers
            for trigger in entry.item.attack.triggers(table, sweep.seed)
        ]
        for model in self.models:
            arm = Arm(table, model.item, sweep.cutoff)
            named = (
                dataset.columns("dataset") | model.columns("model") | _PLAIN | model.item.describe()
            )
            for trigger, grid, facts in triggers:
                for defence in Variant(None, {}, "none"), *self.defences:
                    labels = named | defence.columns("defence") | trigger.describe(table)
                    yield Threshold(
                        arm, trigger, defence.item, sweep.seed, sweep.search, grid, labels, facts
                    )


def _described(dataset: Dataset) -> Record:
    return {
        "fingerprint": dataset.fingerprint,
        "label": dataset.label,
        "target": dataset.classes[dataset.target],
        "classes": dataset.classes,
        "columns": len(dataset.columns),
        "train_rows": dataset.n_train,
        "validation_rows": dataset.n_validation,
        "test_rows": len(dataset.y) - dataset.test.start,
    }
