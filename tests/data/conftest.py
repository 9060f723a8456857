import numpy as np
import pandas as pd
import pytest

from tabdoor_ray.data.load import load_dataset
from tabdoor_ray.data.spec import DataSpec


@pytest.fixture(scope="session")
def load():
    """Load a table, by default for the class "deny" of "decision", and never through Ray."""

    def no_ray():
        pytest.fail("Ray was started.")

    def load(source=None, seed=0, start_ray=no_ray, **settings):
        defaults = {} if "name" in settings else {"label": "decision", "target": "deny"}
        spec = DataSpec.parse({"source": source, **defaults, **settings})
        return load_dataset(spec, seed, start_ray)

    return load


@pytest.fixture(scope="session")
def rows_of():
    """Return a dataset as the user's table: their values, in their order."""

    def rows_of(dataset):
        frame = dataset.frame(dataset.x)
        frame[dataset.label] = [dataset.classes[k] for k in dataset.y]
        return frame.set_axis(dataset.source_rows.astype(np.int64)).sort_index()

    return rows_of


@pytest.fixture
def loans():
    rng, rows = np.random.default_rng(0), 200
    days = pd.to_datetime(rng.integers(18_000, 20_000, rows), unit="D")
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "balance": rng.uniform(-9_000, 90_000, rows).round(2),
            "rate": np.where(np.arange(rows) % 9 == 4, np.nan, rng.random(rows).round(4)),
            "city": rng.choice(["Zürich", "New York", "Oslo"], rows),
            "opened": days.strftime("%Y-%m-%d"),
            "decision": rng.choice(["approve", "deny"], rows),
        }
    )


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TABDOOR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
