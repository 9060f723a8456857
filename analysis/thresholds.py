"""Our thresholds beside the counts between which the authors' runs cross the same goal."""

import pandas as pd
from frames import CURVE, arguments, authors, ours

import tabdoor_ray

args = arguments(__doc__)
runs = ours(args.results)
poisoned = runs.query("rows > 0")
# What a rate is a share of: the training rows, or for a clean label those of the target class.
whole = (poisoned["rows"] / poisoned["rate"]).groupby([poisoned[name] for name in CURVE]).first()
found = pd.concat(tabdoor_ray.load(folder).thresholds for folder in args.results).set_index(CURVE)

for curve, theirs in authors(args.published, runs).groupby(CURVE):
    shown = found.loc[[curve], ["value", "outcome", "rows", "rows_low", "rows_high"]]
    reached = (theirs["asr"] >= found["goal"].iloc[0]).groupby(theirs["rate"]).mean()
    print(f"\n{', '.join(curve)}\n{shown.to_string(index=False)}")
    print("The share of the authors' runs that reach the goal, by rows:")
    print(", ".join(f"{rate * whole[curve]:,.0f}: {share:.1f}" for rate, share in reached.items()))
