"""ASR against the poisoning rate: the paper's size, in-bounds and clean-label figures."""

import matplotlib.pyplot as plt
import pandas as pd
from frames import arguments, authors, cells, ours

args = arguments(__doc__)
runs = ours(args.results)
theirs = authors(args.published, runs)
print(
    pd.concat({"ours": cells(runs), "authors": cells(theirs)}, axis=1)
    .sort_index()
    .round(3)
    .to_string()
)

panels = runs.groupby(["dataset", "model"])
figure, axes = plt.subplots(
    1, len(panels), figsize=(4.5 * len(panels), 3.8), squeeze=False, layout="constrained"
)
for ax, ((dataset, model), panel) in zip(axes[0], panels, strict=True):
    for (feature, labelling), curve in panel.query("rate > 0").groupby(["feature", "labelling"]):
        asr = curve.groupby("rate")["asr"].agg(["mean", "min", "max"]).astype(float)
        (line,) = ax.plot(asr["mean"], "o-", label=f"{feature}, {labelling} label")
        ax.fill_between(asr.index, asr["min"], asr["max"], color=line.get_color(), alpha=0.15)
        same = theirs.merge(curve[["dataset", "model", "feature"]][:1]).query("rate > 0")
        ax.plot(same.groupby("rate")["asr"].mean(), "--", color=line.get_color())
    title = f"{dataset}, {model}" + " (dashed: the authors)" * bool(args.published)
    ax.set(title=title, xscale="log", xlabel="poisoning rate", ylabel="ASR", ylim=(-0.02, 1.02))
    ax.legend(fontsize="x-small")
figure.savefig(args.figure or "curves.png")
