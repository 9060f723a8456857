"""What a sweep says on standard error while it runs."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tabdoor_ray.engine.plan import Seeker
from tabdoor_ray.results.terminal import printable

_LOG_SECONDS = 15


class Progress:
    """One line, which is rewritten on a terminal and repeated now and then elsewhere."""

    def __init__(self, quiet: bool = False) -> None:
        self.notes: list[str] = []
        self.trained = 0
        self._console = Console(stderr=True, quiet=quiet, soft_wrap=True)
        self._live = Live(
            console=self._console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )
        self._began = self._logged = self._last_result = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)
            self._console.print(Text(printable(line)))

    def status(self, line: str) -> AbstractContextManager[object]:
        """Show a spinner, on a terminal, for the length of a `with` block."""
        return self._console.status(line) if self._console.is_terminal else nullcontext()

    def begin(self) -> None:
        self._began = time.monotonic()
        if self._console.is_terminal:
            self._live.start()

    def add(self, trainings: int) -> None:
        self.trained += trainings
        self._last_result = time.monotonic()

    def show(self, thresholds: Sequence[Seeker], last: bool = False) -> None:
        now = time.monotonic()
        if self._live.is_started:
            self._live.update(Text(self._line(thresholds, now, last)), refresh=True)
        elif last or now - self._logged >= _LOG_SECONDS:
            self._logged = now
            self._console.print(Text(self._line(thresholds, now, last)))

    def _line(self, thresholds: Sequence[Seeker], now: float, last: bool) -> str:
        settled = sum(not threshold.wanted for threshold in thresholds)
        line = f"{self.trained:,} runs done, {settled} of {len(thresholds)} thresholds settled"
        line += f", {duration(now - self._began)} gone"
        if self.trained and not last:
            pace = (self._last_result - self._began) / self.trained
            left = pace * sum(each.runs_left for each in thresholds) - (now - self._last_result)
            line += f", about {duration(left)} left" * (left >= 1)
        return line


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
