"""The command line. Commands import their library function when they run, which keeps --help quick."""

import atexit
import gc
from collections.abc import Callable
from typing import Annotated

import typer

from edgecnn.cli import audit, bench, build, evaluate, export, inspect, parity, predict, serve, shrink, train
from edgecnn.cli.terminal import set_up_streams

app = typer.Typer(
    help="Take an image classifier from TensorFlow to TFLite and ONNX, and prove that no accuracy is lost.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "From pictures to a model": {
        "build": build.build,
        "train": train.train,
        "export": export.export,
        "shrink": shrink.shrink,
    },
    "Use a model": {"predict": predict.predict, "serve": serve.serve},
    "Check data, models and files": {
        "audit": audit.audit,
        "eval": evaluate.evaluate,
        "parity": parity.parity,
        "bench": bench.bench,
        "inspect": inspect.inspect,
    },
}
for heading, commands in _COMMANDS.items():
    for name, command in commands.items():
        app.command(name, rich_help_panel=heading)(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"edgecnn {version('edgecnn')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None: ...


def main() -> None:
    set_up_streams()
    # Python's last collection would spend half a second on TensorFlow's objects.
    atexit.register(gc.freeze)
    app(prog_name="edgecnn")
