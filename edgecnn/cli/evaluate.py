from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, print_json, results


def evaluate(
    model: Annotated[
        Path | None,
        Argument(help="A run folder, .keras, .h5, SavedModel, .tflite or .onnx. Default: the last finished training."),
    ] = None,
    data: options.Data = None,
    provider: options.Provider = "cpu",
    scale: options.Scale = None,
    labels: options.Labels = None,
    image_size: options.ImageSize = None,
    allow_code: options.AllowCode = False,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Measure the accuracy of a model or an exported file on test images, for each class too."""
    from rich.table import Table

    import edgecnn
    from edgecnn.cli.progress import long_command

    with long_command(verbose) as listener:
        score = edgecnn.evaluate(
            model,
            data,
            scale=scale,
            labels=labels,
            image_size=image_size,
            allow_code=allow_code,
            provider=provider,
            listener=listener,
        )
    if as_json:
        print_json(asdict(score))
        return
    table = Table("Class", "Images", "Accuracy", box=None, pad_edge=False)
    table.columns[1].justify = table.columns[2].justify = "right"
    for entry in score.classes:
        table.add_row(entry.label, f"{entry.images:,}", f"{entry.accuracy:.2%}")
    results.print(table)
    results.print(
        f"Accuracy {score.accuracy:.2%} on {score.images:,} images; calibration error {score.calibration_error:.2%}."
    )
