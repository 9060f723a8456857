"""A sweep's results, as data frames."""

import os
from functools import cached_property
from pathlib import Path

import pandas as pd

from tabdoor_ray.results import files
from tabdoor_ray.results.defences import defence_frame
from tabdoor_ray.results.export import export
from tabdoor_ray.results.files import Record
from tabdoor_ray.results.ranking import importance_correlation, ranked
from tabdoor_ray.results.terminal import as_text

_COUNTS = ("rows", "rows_low", "rows_high", "rows_total")
_MEASURES = (
    *("rate", "class_rate", "asr", "untriggered_rate", "cda", "balanced_accuracy", "auc"),
    *("clean_asr", "clean_cda", "clean_balanced_accuracy", "clean_auc", "cutoff"),
)
_RUN_COLUMNS = (
    *("run_id", "rows", "rate", "seed", "status", "asr", "cda"),
    "seconds",
)


class Results:
    """What a results folder held when it was read. Its sweep may still be running."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.sweep = files.read_sweep(self.folder)
        states = files.read_lines(self.folder / files.THRESHOLDS)
        self._states: list[Record] = list({state["id"]: state for state in states}.values())
        self._labels = list({name: None for state in self._states for name in state["labels"]})
        self._records = files.read_runs(self.folder)  # read last, so it has all that they name

    @cached_property
    def thresholds(self) -> pd.DataFrame:
        """A row for each dataset, model, defence and trigger, the weakest first."""
        return self._answers(candidates=False)

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """The triggers that a search for the weakest one screened. The best of them is biased."""
        return self._answers(candidates=True)

    @property
    def tuning(self) -> pd.DataFrame:
        """A row for each trial of a model's hyperparameters."""
        return pd.DataFrame(self.sweep["tuning"])

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run. Those with `rows` 0 are the clean controls."""
        rows = [
            self._records[run_id] | state["labels"]
            for state in self._states
            for run_id in state["run_ids"]
            if run_id in self._records
        ]
        return _frame(rows) if rows else pd.DataFrame(columns=[*_RUN_COLUMNS, *self._labels])

    @cached_property
    def defences(self) -> pd.DataFrame:
        """A row for each defence, trigger and count of poisoned rows."""
        return defence_frame(self.runs, self._labels)

    @property
    def complete(self) -> bool:
        """Whether every threshold is settled, so that this is no partial result."""
        return self.sweep["complete"]

    @property
    def importance_correlation(self) -> pd.DataFrame:
        """Spearman's correlation of feature importance with the threshold, for each study."""
        return importance_correlation(self.thresholds)

    def export(self, folder: str | os.PathLike[str] | None = None) -> None:
        """Write each frame as CSV and as Parquet, by default into the results folder."""
        frames = {"thresholds": self.thresholds, "runs": self.runs, "defences": self.defences}
        export(frames, Path(folder or self.folder))

    def _answers(self, candidates: bool) -> pd.DataFrame:
        states = [state for state in self._states if state["candidate"] == candidates]
        like = [*self._labels, *self._states[0]["answer"]] if self._states else None
        rows = [state["labels"] | state["answer"] for state in states]
        return ranked(_frame(rows)) if rows else pd.DataFrame(columns=like)

    def __repr__(self) -> str:
        return as_text(self.sweep, self.thresholds)


def load(folder: str | os.PathLike[str]) -> Results:
    """Open a results folder."""
    return Results(folder)


def _frame(rows: list[Record]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    if "value" in frame:  # as written: 5 stays 5 beside 5.4
        frame["value"] = pd.Series([row["value"] for row in rows], dtype=object)
        if frame["value"].map(type).nunique() == 1:
            frame["value"] = frame["value"].infer_objects()
    types = dict.fromkeys(_COUNTS, "Int64") | dict.fromkeys(_MEASURES, "float64")
    return frame.astype({name: dtype for name, dtype in types.items() if name in frame})
