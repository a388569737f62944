from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption
from edgecnn.exporting.options import Formats


def export(
    model: options.Model = None,
    format: Annotated[Formats, Option(help="The file format.")] = "all",
    quantize: options.QuantizeOption = "auto",
    input: options.InputOption = None,
    data: options.Data = None,
    out: Annotated[Path | None, Option(help="Default: the run folder, or exports/<the model's name>.")] = None,
    max_drop: options.MaxDrop = "0.5%",
    force: options.Force = False,
    scale: options.Scale = None,
    labels: options.Labels = None,
    image_size: options.ImageSize = None,
    preprocess: options.Preprocess = None,
    allow_code: options.AllowCode = False,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Export a model to TFLite or ONNX. A file is written only once parity has accepted it."""
    import edgecnn
    from edgecnn.cli.progress import long_command
    from edgecnn.cli.verdicts import exit_code_of_export, show_verdicts, show_what_to_ship

    with long_command(verbose) as listener:
        result = edgecnn.export(
            model,
            format,
            quantize=quantize,
            input=input,
            data=data,
            out=out,
            max_drop=max_drop,
            scale=scale,
            labels=labels,
            image_size=image_size,
            preprocess=preprocess,
            allow_code=allow_code,
            force=force,
            listener=listener,
        )
    show_verdicts(result, as_json)
    show_what_to_ship(result)
    raise Exit(exit_code_of_export(result))
