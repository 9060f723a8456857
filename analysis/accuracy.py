"""The paper's table of clean accuracy, from the controls of any sweeps."""

import pandas as pd
from frames import arguments, authors, ours

args = arguments(__doc__)
runs = ours(args.results)
sides = {"ours": runs.query("rows == 0").drop_duplicates(["dataset", "model", "seed"])}
if args.published:
    theirs = authors(args.published, runs)
    sides["authors"] = theirs[theirs["rate"] == theirs.groupby("model")["rate"].transform("min")]
means = {side: frame.groupby(["dataset", "model"])["cda"].mean() for side, frame in sides.items()}
print(pd.DataFrame(means).round(3))
