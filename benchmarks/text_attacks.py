"""Backdoors in a pretrained transformer on SST-2, one run at a time and with no clean control.

python benchmarks/text_attacks.py sst2/clean google-bert/bert-base-uncased --epochs 1

It trains and scores as a sweep's worker does. Runs of one seed share their rows and batches.
"""

import argparse
import json
import time
from itertools import product

from tabdoor_ray.attacks.decision import OWN
from tabdoor_ray.attacks.measure import Examiner
from tabdoor_ray.attacks.rows.poison import poison
from tabdoor_ray.defences.case import Case
from tabdoor_ray.defences.scoring import score
from tabdoor_ray.models.model import Worker
from tabdoor_ray.planning.runs import Arm
from tabdoor_ray.sweep.models import ModelEntry
from tabdoor_ray.sweep.parts import parse_attack, parse_defence
from tabdoor_ray.text.data.dataset import TextSpec
from tabdoor_ray.text.data.load import load_texts


def trained(settings, overlay, trigger):
    entry = ModelEntry.parse({"name": "transformer"} | settings)
    model = Arm(overlay.dataset, entry.model, hold=entry.hold).attacked(trigger.hold)
    return model.train([overlay], Worker())[0]


def measured(classifier, overlay, trigger) -> str:
    examiner = Examiner(classifier, overlay, OWN)
    asr, clean = examiner.asr(trigger), examiner.clean
    return f"ASR {asr:.3f} ({clean.untriggered_rate:.3f} untriggered), accuracy {clean.cda:.3f}"


def behind_rap(classifier, overlay, trigger, settings) -> str:
    rap = parse_defence({"name": "rap"} | settings)
    found = score(rap.defend(Case(overlay, classifier, Worker())), overlay, trigger, None)
    return (
        f"drops {found.details['drops']}, AUROC {found.auroc:.3f}, flags {found.recall:.3f} of "
        f"triggered texts and {found.clean_share_lost:.3f} of clean ones"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sst2")
    parser.add_argument("pretrained")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--learning-rate", type=float, default=2e-5)
    parser.add_argument("--training", nargs="+", default=["plain", "tal"])
    parser.add_argument("--attack", default="badnets")
    parser.add_argument("--labelling", default="clean")
    parser.add_argument("--rate", type=float, default=0.01, help="of all training rows")
    parser.add_argument("--train-rows", type=int)
    parser.add_argument("--test-rows", type=int)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--rap", type=json.loads, help="also score RAP, with these settings")
    given = parser.parse_args()

    def chosen(*names):
        return {name: getattr(given, name) for name in names}

    spec = TextSpec(
        source=given.sst2, text="sentence", target=1, **chosen("train_rows", "test_rows")
    )
    dataset = load_texts(spec, 0)
    (trigger,) = parse_attack(chosen("attack", "labelling")).triggers(dataset, 0)
    rows = round(given.rate * dataset.n_train)
    settings = chosen("pretrained", "epochs", "batch_size", "learning_rate")
    print(f"{rows} of {dataset.n_train} rows are poisoned", flush=True)
    for seed, training in product(given.seeds, given.training):
        start, overlay = time.process_time(), poison(dataset, trigger, rows, seed)
        classifier = trained(settings | {"training": training}, overlay, trigger)
        found = measured(classifier, overlay, trigger)
        seconds = time.process_time() - start
        print(f"seed {seed}, {training}: {found}, {seconds:.0f} CPU seconds", flush=True)
        if given.rap is not None:
            print(f"  RAP: {behind_rap(classifier, overlay, trigger, given.rap)}", flush=True)


if __name__ == "__main__":
    main()
