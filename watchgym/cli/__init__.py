"""The `watchgym` command. Each subcommand is a thin layer over a Python function."""

import logging
import sys
from pathlib import Path

from watchgym.cli.commands import app
from watchgym.core.errors import WatchgymError
from watchgym.core.messages import printable
from watchgym.core.redaction import redact


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar takes standard error over while it runs.
        print(f"warning: {printable(record.getMessage())}", file=sys.stderr)


def main() -> None:
    """Exit with 0 if all is well, 1 on a finding, and 2 on bad usage or input."""
    sys.path.append(str(Path.cwd()))  # for `module:name`, as under `python -m`
    logging.getLogger("watchgym").addHandler(_Warnings(logging.WARNING))
    try:
        app(prog_name="watchgym")
    except WatchgymError as error:
        print(f"error: {printable(redact(str(error)))}", file=sys.stderr)
        sys.exit(2)
