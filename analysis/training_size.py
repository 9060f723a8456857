"""Is a threshold a count or a rate? Its slope against the training rows, in logs, is 0 or 1."""

import numpy as np
import pandas as pd
from frames import arguments
from scipy.stats import linregress

import tabdoor_ray

args = arguments(__doc__)
thresholds = pd.concat(tabdoor_ray.load(folder).thresholds for folder in args.results)
shown = ["dataset_train_rows", "outcome", "rows", "rows_low", "rows_high", "rate"]
for (model, feature), curve in thresholds.groupby(["model", "feature"]):
    print(f"\n{model}, {feature}\n{curve[shown].to_string(index=False)}")
    found = curve.query("outcome == 'found'")[["dataset_train_rows", "rows"]]
    if len(found) > 2:
        fit = linregress(*np.log(found.to_numpy(float)).T)
        print(f"slope {fit.slope:.2f}, with a standard error of {fit.stderr:.2f}")
