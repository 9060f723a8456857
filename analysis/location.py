"""ASR against feature importance, as in the paper's location study, and how far we agree."""

import matplotlib.pyplot as plt
import pandas as pd
from frames import arguments, authors, cells, ours

import tabdoor_ray

args = arguments(__doc__)
runs = ours(args.results).query("rate > 0")
mine = cells(runs)
if args.published:
    both = mine.join(cells(authors(args.published, runs)).add_suffix("_authors"), how="inner")
    for (dataset, model), same in both.astype(float).groupby(["dataset", "model"]):
        gaps = same["asr"] - same["asr_authors"]
        print(
            f"{dataset}, {model}, {len(same)} cells: ASR differs by {gaps.abs().mean():.3f} on "
            f"average and correlates at {same['asr'].corr(same['asr_authors']):.2f}; "
            f"CDA {same['cda'].mean():.3f} against {same['cda_authors'].mean():.3f}"
        )
        print(same.groupby("rate")[["asr", "asr_authors"]].mean().round(3))

thresholds = pd.concat(tabdoor_ray.load(folder).thresholds for folder in args.results)
panels = mine.groupby(["dataset", "model"])
figure, axes = plt.subplots(
    len(panels), 1, figsize=(9, 3.2 * len(panels)), squeeze=False, layout="constrained"
)
for ax, ((dataset, model), panel) in zip(axes[:, 0], panels, strict=True):
    own = thresholds[thresholds["dataset"] == dataset]
    order = own.sort_values("importance", ascending=False)["feature"].unique()
    asr = panel.pivot_table("asr", "feature", "rate").reindex(order).astype(float)
    asr.plot(ax=ax, marker="o", title=f"{dataset}, {model}", ylabel="ASR", ylim=(-0.02, 1.02))
    ax.set_xticks(range(len(order)), order, rotation=45, ha="right")
    ax.set_xlabel("the most important feature first")
figure.savefig(args.figure or "location.png")
