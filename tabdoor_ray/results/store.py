"""The driver's hold on a results folder."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from tabdoor_ray.errors import UserError
from tabdoor_ray.results import files
from tabdoor_ray.results.export import EXPORTS
from tabdoor_ray.results.files import FORMAT, LOG, RUNS, SWEEP, THRESHOLDS, TUNING, Record

_LOCK = ".tabdoor.lock"


class Store:
    """Appends run records, for one driver at a time.

    `records` starts with the finished runs of earlier sweeps in the folder. Failed ones are left
    out, so that repeating a command tries them again.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records: dict[str, Record] = {}
        self._lock = FileLock(folder / _LOCK, timeout=0)

    def __enter__(self) -> Self:
        self._refuse_a_foreign_folder()
        try:
            with files.writing(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
                self._acquire()
            self.records = files.finished_runs(self.folder)
            for name in RUNS, TUNING:
                files.drop_torn_line(self.folder / name)
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def add(self, pack: Sequence[Record]) -> None:
        """Record a pack's runs as one line, so that all of them are kept or none."""
        files.append(self.folder / RUNS, files.as_lines([pack]))
        self.records.update({run["run_id"]: run for run in pack})

    def add_tuning_trial(self, key: str, number: int, trial: Record) -> None:
        files.append(self.folder / TUNING, files.as_lines([[key, number, trial]]))

    def tuning_trials(self, key: str) -> list[Record]:
        lines = files.read_lines(self.folder / TUNING)
        return list({number: trial for its, number, trial in lines if its == key}.values())

    def write(self, sweep: Record, thresholds: Iterable[Record]) -> None:
        """Make this the sweep that the folder shows."""
        described = json.dumps({"tabdoor_format": FORMAT, **sweep}, indent=2)
        files.replace(self.folder / SWEEP, described.encode())
        files.replace(self.folder / THRESHOLDS, files.as_lines(thresholds))

    def update(self, thresholds: Iterable[Record]) -> None:
        """Append newer states of some thresholds."""
        files.append(self.folder / THRESHOLDS, files.as_lines(thresholds))

    def _acquire(self) -> None:
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(
                f"Another sweep is writing to {self.folder}. Wait for it, or use another --out."
            ) from None

    def _refuse_a_foreign_folder(self) -> None:
        if (self.folder / SWEEP).exists():
            files.read_sweep(self.folder)
            return
        for name in RUNS, THRESHOLDS, *EXPORTS:
            if (self.folder / name).exists():
                raise UserError(
                    f"{self.folder} is not a results folder, and its {name} would be "
                    "overwritten. Use another --out."
                )

    @property
    def log(self) -> Path:
        return self.folder / LOG
