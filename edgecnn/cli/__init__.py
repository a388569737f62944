"""The command line. Commands import their library function when they run, which keeps --help quick."""

import io
import sys

import typer

from edgecnn.cli import bench, build, evaluate, export, inspect, parity, predict, serve, shrink, train

app = typer.Typer(
    help="Take an image classifier from TensorFlow to TFLite and ONNX, and prove that no accuracy is lost.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(build.build)
app.command()(train.train)
app.command()(export.export)
app.command()(parity.parity)
app.command()(predict.predict)
app.command("eval")(evaluate.evaluate)
app.command()(shrink.shrink)
app.command()(bench.bench)
app.command()(inspect.inspect)
app.command()(serve.serve)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal's encoding lacks must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="edgecnn")
