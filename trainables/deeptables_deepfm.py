"""The paper's DeepFM, from DeepTables: `--model trainables/deeptables_deepfm.py:DeepFM`.

DeepTables needs older libraries, so it runs in a process of another Python:

    python3.11 -m venv .venv-deeptables
    .venv-deeptables/bin/pip install -r trainables/deeptables-requirements.txt
"""

import os
import pickle
import subprocess
import tempfile
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

# Read here, so that it travels to the workers with the class.
SERVER = Path(__file__).with_name("deeptables_server.py").read_text()
ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # DeepTables builds its networks in the order of a set
    "PYTHONPATH": "",  # a worker's holds this environment's libraries
    "TF_USE_LEGACY_KERAS": "1",
}


class DeepFM(ClassifierMixin, BaseEstimator):
    """DeepTables' defaults. It stops after `patience` epochs no better on a fifth of the rows."""

    def __init__(
        self,
        python: str = ".venv-deeptables/bin/python",
        epochs: int = 100,
        patience: int = 1,
        random_state: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.python = python
        self.epochs = epochs
        self.patience = patience
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, x: pd.DataFrame, y: pd.Series) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.server_ = Server(self.python)
        settings = self.epochs, self.patience, self.random_state, self.n_jobs
        self.server_.ask(_columns(x), codes.tolist(), *settings)
        return self

    def predict_proba(self, x: pd.DataFrame) -> np.ndarray:
        return np.array(self.server_.ask(_columns(x)))

    def predict(self, x: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.predict_proba(x).argmax(axis=1)]


def _columns(x: pd.DataFrame) -> list[list]:
    """Return plain lists, which any version of pandas can read: numbers, or else text."""
    numeric = set(x.select_dtypes("number"))
    return [
        (x[name].astype(float) if name in numeric else x[name].astype(str).fillna("")).tolist()
        for name in x
    ]


class Server:
    """The other Python. It ends, and its files go, when nothing refers to this any more."""

    def __init__(self, python: str) -> None:
        if not Path(python).is_file():
            raise FileNotFoundError(
                f"no Python at {python!r}; make one with trainables/deeptables-requirements.txt"
            )
        undo = ExitStack()
        weakref.finalize(self, undo.close)
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory()))
        self._log = folder / "log"
        self._process = subprocess.Popen(
            [Path(python).absolute(), "-c", SERVER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=undo.enter_context(self._log.open("wb")),
            cwd=folder,
            env=os.environ | ENVIRONMENT | {"TMPDIR": str(folder)},
        )
        undo.enter_context(suppress(BrokenPipeError))
        undo.enter_context(self._process)
        undo.callback(self._process.kill)

    def ask(self, *request: Any) -> Any:
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            status = self._process.wait()
            last = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise RuntimeError(f"DeepTables ended with status {status}: {last}") from None
