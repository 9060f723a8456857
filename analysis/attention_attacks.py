"""The TAL slides' tables of ASR and clean accuracy, with their figures for BERT on SST-2 beside.

python analysis/attention_attacks.py tabdoor-results/sst2-tal
"""

import argparse

import pandas as pd

import tabdoor_ray

# Lyu et al., 2023, at 1%: dirty label without and with TAL, then clean label without and with.
SLIDES = {
    ("none", "badnets"): (0.999, 1.000, 0.218, 1.000),
    ("none", "addsent"): (0.998, 1.000, 0.576, 1.000),
    ("none", "ep"): (0.986, 0.999, 0.885, 0.995),
    ("none", "stylebkd"): (0.609, 0.742, 0.384, 0.491),
    ("none", "synbkd"): (0.608, 0.678, 0.361, 0.439),
    ("onion", "badnets"): (0.143, 0.155, 0.224, 0.161),
    ("onion", "addsent"): (0.988, 0.993, 0.598, 0.982),
    ("onion", "stylebkd"): (0.633, 0.710, 0.423, 0.514),
    ("onion", "synbkd"): (0.623, 0.646, 0.426, 0.469),
    ("rap", "badnets"): (0.999, 1.000, 0.228, 1.000),
    ("rap", "addsent"): (0.999, 1.000, 0.564, 0.999),
    ("rap", "stylebkd"): (0.626, 0.683, 0.400, 0.484),
    ("rap", "synbkd"): (0.601, 0.643, 0.385, 0.418),
}
CELLS = [(labelling, training) for labelling in ("dirty", "clean") for training in ("plain", "tal")]
KEYS = ["dataset", "model", "defence", "trigger", "labelling", "training", "threat", "rows"]


def attacks(runs: pd.DataFrame) -> pd.DataFrame:
    table = (
        runs.query("rows > 0 and status == 'ok'")
        .groupby(KEYS, as_index=False)
        .agg(runs=("asr", "size"), asr=("asr", "mean"), cda=("cda", "mean"))
    )
    published = {
        ("sst2", *attack, *cell): asr
        for attack, figures in SLIDES.items()
        for cell, asr in zip(CELLS, figures, strict=True)
    }
    keys = table[["dataset", "defence", "trigger", "labelling", "training"]].itertuples(index=False)
    return table.assign(slides_bert_asr=[published.get(key) for key in keys]).set_index(KEYS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results")
    table = attacks(tabdoor_ray.load(parser.parse_args().results).runs)
    print(table.to_string(float_format="{:.3f}".format, na_rep=""))
