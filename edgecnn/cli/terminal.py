"""What every command shares: the two output streams, the common options, and how errors reach the user."""

import contextlib
import io
import json
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from edgecnn.cli.options import for_output
from edgecnn_runtime.errors import EdgecnnError, first_line

BAD_INPUT = 2
INTERRUPTED = 130

JsonOption = Annotated[bool, for_output("--json", help="Print only JSON on standard output.")]
VerboseOption = Annotated[
    bool, for_output("--verbose", help="Show every detail, tracebacks and the libraries' own messages.")
]


class _PlainConsole(Console):
    """Labels and file names are users' text, never markup or escape codes."""

    def __init__(self, stderr: bool) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str("\n".join(map(printable, text.split("\n"))), **options)


results, messages = _PlainConsole(stderr=False), _PlainConsole(stderr=True)


def set_up_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe the locale's code page. A label that a terminal lacks must not cost the result.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def print_json(value: Any) -> None:
    print(json.dumps(value, default=str, allow_nan=False), flush=True)


def printable(text: str) -> str:
    """Control characters, and the bytes of a name that is not valid text, as escapes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def print_table(rows: Sequence[Sequence[str]], console: Console = results, text_columns: int = 1) -> None:
    """The first row is the header. Columns after the first `text_columns` hold figures."""
    from rich.table import Table

    table = Table(*rows[0], box=None, pad_edge=False, padding=(0, 1, 0, 0))
    for column in table.columns[text_columns:]:
        column.justify = "right"
    for row in rows[1:]:
        table.add_row(*map(printable, row))
    # A narrow window may wrap a line, but must not cut a figure short.
    console.width = max(console.width, 200)
    console.print(table)


@contextlib.contextmanager
def command(verbose: bool) -> Iterator[None]:
    """Run a command's body: bad input becomes one line and exit code 2, and libraries keep quiet."""
    try:
        with contextlib.nullcontext() if verbose else _libraries_silenced():
            yield
    except (BrokenPipeError, typer.Exit):
        raise
    except KeyboardInterrupt:
        messages.print("Interrupted.")
        raise typer.Exit(INTERRUPTED) from None
    except Exception as error:
        if verbose:
            messages.print_exception()
        messages.print(f"Error: {printable(_describe(error))}", style="red")
        # Exit code 1 would tell a CI job that parity failed.
        raise typer.Exit(BAD_INPUT) from None


def _describe(error: Exception) -> str:
    if isinstance(error, EdgecnnError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"unexpected {type(error).__name__}: {first_line(error)} (--verbose shows the traceback)"


@contextlib.contextmanager
def _libraries_silenced() -> Iterator[None]:
    """TensorFlow's C++ side writes straight to descriptor 2, so that is closed off and our messages take a copy."""
    with contextlib.ExitStack() as undo:
        undo.enter_context(warnings.catch_warnings(action="ignore"))
        encoding = sys.stderr.encoding
        if sys.stderr is sys.__stderr__:
            ours = undo.enter_context(os.fdopen(os.dup(2), "w", encoding=encoding, errors="backslashreplace"))
            nowhere = undo.enter_context(open(os.devnull, "w"))  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            undo.callback(os.dup2, ours.fileno(), 2)
            messages.file = ours
            undo.callback(setattr, messages, "file", None)
        yield
