"""The command line. Commands import their library function when they run, which keeps --help quick."""

import typer

app = typer.Typer(
    help="Take an image classifier from TensorFlow to TFLite and ONNX, and prove the export as accurate as the original.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    app(prog_name="edgecnn")
