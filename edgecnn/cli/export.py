from pathlib import Path
from typing import Annotated

from typer import Context, Exit

from edgecnn.cli import options
from edgecnn.cli.options import for_output
from edgecnn.cli.terminal import JsonOption, VerboseOption


def export(
    context: Context,
    model: options.Model = None,
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    image_size: options.ImageSize = None,
    preprocess: options.Preprocess = None,
    format: options.Format = "all",
    quantize: options.QuantizeOption = "auto",
    input: options.InputOption = None,
    c_array: options.CArray = False,
    max_drop: options.MaxDrop = "0.5%",
    embed_pictures: options.EmbedPictures = False,
    scale: options.Scale = None,
    channels: options.Channels = None,
    labels: options.Labels = None,
    allow_code: options.AllowCode = False,
    out: Annotated[
        Path | None, for_output(help="The output folder. Default: the run folder, or exports/<the model's name>.")
    ] = None,
    force: options.Force = False,
    report: options.Report = None,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Export a model to TFLite or ONNX. A file is written only once parity has accepted it."""
    import edgecnn
    from edgecnn.cli.progress import long_command
    from edgecnn.cli.verdicts import show_export

    with long_command(verbose) as listener:
        result = edgecnn.export(**options.of(context), listener=listener)
    raise Exit(show_export(result, report, c_array, as_json, verbose))
