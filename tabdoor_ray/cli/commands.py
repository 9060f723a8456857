"""What each command calls, and prints. Each takes its flags and returns its exit code."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from json import dumps
from typing import Any

import tabdoor_ray
from tabdoor_ray.errors import UserError

GATE_FAILED = 3


def _sweeping(call: Callable[..., "tabdoor_ray.Results"]) -> Callable[..., int]:
    """Make a command of a call that returns results."""

    def command(json: bool = False, fail_under: int | None = None, **options: Any) -> int:
        with redirect_stdout(sys.stderr):  # a plug-in may print as it loads
            results = call(**options)
        print(results.to_json() if json else results)
        if not options.get("quiet"):
            print(f"The report is {results.folder / 'report.html'}", file=sys.stderr)
        failures = [] if fail_under is None else results.fails_under(fail_under)
        for line in failures:
            print(f"Fails under {fail_under:,} rows: {line}", file=sys.stderr)
        return GATE_FAILED if failures else 0

    return command


def _demo(**options: Any) -> "tabdoor_ray.Results":
    from tabdoor_ray.api import DEMO

    return tabdoor_ray.run(DEMO, **options)


def _audit(**options: Any) -> "tabdoor_ray.Results":
    return tabdoor_ray.audit(**options)


def _report(folder: str) -> "tabdoor_ray.Results":
    results = tabdoor_ray.load(folder)
    results.export()
    return results


def _run(plan: bool = False, **options: Any) -> int:
    return _plan(**options) if plan else _sweeping(tabdoor_ray.run)(**options)


def _plan(json: bool = False, fail_under: int | None = None, **options: Any) -> int:
    if fail_under is not None:
        raise UserError("--plan trains nothing, so --fail-under has nothing to judge. Drop one.")
    with redirect_stdout(sys.stderr):
        plan = tabdoor_ray.plan(**options)
    if json:
        print(plan.to_json(orient="records", indent=2))
        return 0
    runs, minutes = plan["max_runs"].sum(), plan["minutes"].sum()
    print(plan.to_string(index=False, float_format="{:,.2f}".format))
    print(f"\nAt most {runs:,} runs, in about {minutes:,.1f} minutes.")
    return 0


def _compare(a: str, b: str, json: bool = False) -> int:
    from tabdoor_ray.results import compare_text

    frame = tabdoor_ray.compare(a, b)
    print(frame.to_json(orient="records", indent=2) if json else compare_text(frame))
    return 0


def _scan(json: bool = False, **options: Any) -> int:
    with redirect_stdout(sys.stderr):
        findings = tabdoor_ray.scan(**options)
    print(findings.to_json() if json else findings)
    return 0


def _schema() -> int:
    from tabdoor_ray.sweep.schema import sweep_schema

    print(dumps(sweep_schema(), indent=2))
    return 0


COMMANDS: dict[str, Callable[..., int]] = {
    "demo": _sweeping(_demo),
    "audit": _sweeping(_audit),
    "run": _run,
    "report": _sweeping(_report),
    "compare": _compare,
    "scan": _scan,
    "schema": _schema,
}
