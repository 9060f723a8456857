"""The files of a results folder, and the two safe ways to write one."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tabdoor_ray.errors import UserError

FORMAT = 1
SWEEP, LOG = "sweep.json", "ray.log"
RUNS, THRESHOLDS, TUNING = "runs.jsonl", "thresholds.jsonl", "tuning.jsonl"

Record = dict[str, Any]


def read_sweep(folder: Path) -> Record:
    """Return the description of the sweep in `folder`, if its format is one that we know."""
    try:
        sweep = json.loads((folder / SWEEP).read_bytes())
        stored = sweep["tabdoor_format"]
    except (OSError, ValueError, KeyError, TypeError):
        raise UserError(f"{folder} holds no results: it has no readable {SWEEP}.") from None
    if stored > FORMAT:
        raise UserError(
            f"{folder} has results format {stored}, and this release reads up to {FORMAT}. "
            "Upgrade tabdoor-ray."
        )
    return sweep


def read_runs(folder: Path) -> dict[str, Record]:
    """Return the newest record of each run id."""
    return {run["run_id"]: run for pack in read_lines(folder / RUNS) for run in pack}


def finished_runs(folder: Path) -> dict[str, Record]:
    return {key: run for key, run in read_runs(folder).items() if run["status"] == "ok"}


def read_lines(path: Path) -> Iterator[Any]:
    """Yield the JSON of each whole line. A last line with no end was never fully written."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    for number, line in enumerate(lines, start=1):
        try:
            yield json.loads(line)
        except ValueError:
            raise UserError(f"Line {number} of {path} is damaged. Delete that line.") from None


def as_lines(items: Iterable[Any]) -> bytes:
    return "".join(json.dumps(item) + "\n" for item in items).encode()


def append(path: Path, lines: bytes) -> None:
    with writing(path), path.open("ab") as file:
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())


def drop_torn_line(path: Path) -> None:
    if path.exists():
        with writing(path):
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)


def replace(path: Path, content: bytes) -> None:
    """Write a file so that it is always either the old one or the whole new one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    with writing(path):
        try:
            draft.unlink(missing_ok=True)  # a killed process of the same id may have left one
            append(draft, content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Put that right and repeat the command: recorded runs are kept."
        ) from None
