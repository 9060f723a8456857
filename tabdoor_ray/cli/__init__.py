"""The `tabdoor` command. Results go to standard output, and all else to standard error."""

import os
import signal
import sys
from collections.abc import Sequence

from tabdoor_ray.cli.commands import COMMANDS
from tabdoor_ray.cli.flags import parser
from tabdoor_ray.errors import UserError

BAD_INPUT, INTERRUPTED, UNREAD = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(argv))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return COMMANDS[options.pop("command")](**options)
    except UserError as error:
        print(f"tabdoor: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("tabdoor: Interrupted. Repeat the command to go on from here.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # a reader such as `head` has left; keep the last flush from raising
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return UNREAD
