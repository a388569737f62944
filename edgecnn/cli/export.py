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
    label_column: options.LabelColumn = None,
    out: Annotated[Path | None, Option(help="Default: the run folder, or exports/<the model's name>.")] = None,
    max_drop: options.MaxDrop = "0.5%",
    c_array: Annotated[bool, Option("--c-array", help="Also write model.h and model.cc for TFLite Micro.")] = False,
    report: options.Report = None,
    embed_pictures: options.EmbedPictures = False,
    force: options.Force = False,
    scale: options.Scale = None,
    channels: options.Channels = None,
    labels: options.Labels = None,
    image_size: options.ImageSize = None,
    preprocess: options.Preprocess = None,
    allow_code: options.AllowCode = False,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Export a model to TFLite or ONNX. A file is written only once parity has accepted it."""
    import edgecnn
    from edgecnn.cli.precisions import show_precisions
    from edgecnn.cli.progress import long_command
    from edgecnn.cli.verdicts import exit_code_of_export, show_verdicts, show_what_to_ship
    from edgecnn.commands.bench import with_latencies
    from edgecnn.files import check_report_path

    with long_command(verbose) as listener:
        if report:
            check_report_path(report)
        result = edgecnn.export(
            model,
            format,
            quantize=quantize,
            input=input,
            data=options.data_source(data, label_column),
            out=out,
            max_drop=max_drop,
            c_array=c_array,
            scale=scale,
            channels=channels,
            labels=labels,
            image_size=image_size,
            preprocess=preprocess,
            allow_code=allow_code,
            embed_pictures=embed_pictures,
            force=force,
            listener=listener,
        )
        if report:
            edgecnn.write_report(report, with_latencies(result))
    show_precisions(result)
    show_verdicts(result, as_json)
    show_what_to_ship(result)
    raise Exit(exit_code_of_export(result))
