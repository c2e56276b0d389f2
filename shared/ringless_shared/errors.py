"""Mistakes that a user can put right."""

import io
import sys
from collections.abc import Callable

from pydantic import ValidationError


class RinglessError(Exception):
    """Its message is one line that names the cause and, where there is one, the remedy."""


class TooLittleData(RinglessError):
    """A model cannot be trained yet, which need not stop the others."""


class HeldBack(RinglessError):
    """A bundle was made, and the gate did not let it out. Its own exit code tells that from a failure."""

    exit_code = 3


def explain(error: ValidationError, most: int = 3) -> str:
    problems = [
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in error.errors()[:most]
    ]
    return "; ".join(problems).replace("Extra inputs are not permitted", "no such name").replace("Value error, ", "")


def run_command(command: Callable[[], object], extra: str) -> None:
    """Run a command line program, turning a user's mistake into one line and a non-zero exit."""
    # Redirected on Windows, output would be in a code page that lacks most letters.
    for stream in (sys.stdout, sys.stderr):
        if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    try:
        command()
    except HeldBack as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except (RinglessError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error.name} is missing. Install Ringless with its [{extra}] extra.")
