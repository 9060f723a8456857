"""The `tabdoor` command. Results go to standard output, and all else to standard error."""

import signal
import sys
from collections.abc import Sequence
from typing import Any

import tabdoor_ray
from tabdoor_ray.cli.flags import parser
from tabdoor_ray.errors import UserError

BAD_INPUT, INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(argv))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _COMMANDS[options.pop("command")](options)
    except UserError as error:
        print(f"tabdoor: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("tabdoor: Interrupted. Repeat the command to go on from here.", file=sys.stderr)
        return INTERRUPTED


def _demo(options: dict[str, Any]) -> int:
    from tabdoor_ray.api import DEMO

    return _show(tabdoor_ray.run(DEMO, **options))


def _audit(options: dict[str, Any]) -> int:
    return _show(tabdoor_ray.audit(**options))


def _run(options: dict[str, Any]) -> int:
    if not options.pop("plan", False):
        return _show(tabdoor_ray.run(**options))
    plan = tabdoor_ray.plan(**options)
    print(plan.to_string(index=False, float_format="{:.3g}".format))
    print(
        f"\nAt most {plan['max_runs'].sum():,} runs, in about {plan['minutes'].sum():.3g} minutes."
    )
    return 0


def _report(options: dict[str, Any]) -> int:
    results = tabdoor_ray.load(options["folder"])
    results.export()
    return _show(results)


def _show(results: "tabdoor_ray.Results") -> int:
    print(results)
    print(f"Results are in {results.folder}", file=sys.stderr)
    return 0


_COMMANDS = {"demo": _demo, "audit": _audit, "run": _run, "report": _report}
