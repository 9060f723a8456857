"""The `tabdoor` command. Results go to standard output, and all else to standard error."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from tabdoor_ray.cli.commands import COMMANDS
from tabdoor_ray.cli.flags import parser
from tabdoor_ray.cli.hardening import HARDENING
from tabdoor_ray.cli.research import RESEARCH
from tabdoor_ray.errors import UserError

CUT_SHORT, BAD_INPUT, INTERRUPTED, UNREAD = 1, 2, 130, 141

_ENDING_SIGNALS = [signal.SIGTERM, signal.SIGHUP] if os.name == "posix" else [signal.SIGTERM]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that `argv` names, and return its exit code."""
    options = vars(parser().parse_args(argv))
    _spare_the_collector()
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as SIGHUP is under nohup
            signal.signal(number, _interrupt)
    try:
        return (COMMANDS | HARDENING | RESEARCH)[options.pop("command")](**options)
    except UserError as error:
        print(f"tabdoor: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        with suppress(OSError):  # the terminal may be gone
            print("tabdoor: Interrupted. Repeat the command to go on from here.", file=sys.stderr)
        return INTERRUPTED
    except SystemExit as end:  # its code may be 0, which would pass for a passed gate
        print(f"tabdoor: Ended early: some code called exit({end.code!r}).", file=sys.stderr)
        return CUT_SHORT
    except BrokenPipeError:  # a reader such as `head` has left; keep the last flush from raising
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return UNREAD


def _spare_the_collector() -> None:
    """Walk all objects seldom, and not on leaving. Nearly all are libraries', and never garbage."""
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    # Triton, which torch's compiler imports, would list its frozen objects as leaks.
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())


def _interrupt(*_: object) -> None:
    """End the command as Ctrl-C does, and let no further signal cut its cleaning up short.

    A closing terminal sends its signal twice, and so does `timeout`.
    """
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
