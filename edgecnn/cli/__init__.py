"""The command line. Commands import their library function when they run, which keeps --help quick."""

import typer

from edgecnn.cli import audit, bench, build, evaluate, export, inspect, parity, predict, serve, shrink, train
from edgecnn.cli.terminal import set_up_streams

app = typer.Typer(
    help="Take an image classifier from TensorFlow to TFLite and ONNX, and prove that no accuracy is lost.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(build.build)
app.command()(train.train)
app.command()(audit.audit)
app.command()(export.export)
app.command()(parity.parity)
app.command()(predict.predict)
app.command("eval")(evaluate.evaluate)
app.command()(shrink.shrink)
app.command()(bench.bench)
app.command()(inspect.inspect)
app.command()(serve.serve)


def main() -> None:
    set_up_streams()
    app(prog_name="edgecnn")
