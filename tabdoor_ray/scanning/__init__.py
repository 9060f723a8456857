"""Looking for poison in a table, with no attack run."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabdoor_ray.scanning.findings import Findings


def scan(
    data: Any,
    label: str | int | None = None,
    *,
    model: Any = "xgboost",
    defences: Sequence[Any] = ("range-check", "trigger-scan"),
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    **data_options: Any,
) -> "Findings":
    """Rank the rows of a table that may be poisoned, and name the suspected trigger.

    `data` is a data frame, a file or the name of a built-in dataset. `model` is trained on it
    once, for the `defences` to look into. `out` is a CSV file for the ranked rows.
    `data_options` say how the table is read, as in `audit`.
    """
    from tabdoor_ray.scanning.examine import check_out, examine

    if out is not None:
        check_out(out, data)
    findings = examine(data, label, model, defences, seed, data_options)
    if out is not None:
        findings.to_csv(out)
    return findings
