from typing import TYPE_CHECKING

from typer import Context

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, print_json, print_table, results
from edgecnn.cli.verdicts import footprint_text

if TYPE_CHECKING:
    from edgecnn.commands.inspect import Inspection

_LABELS_SHOWN = 30


def inspect(
    context: Context,
    model: options.ModelOrFile = None,
    image_size: options.ImageSize = None,
    allow_code: options.AllowCode = False,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Show what is inside a model or a file: inputs, outputs, labels, ops, layers, and the size of each part."""
    import edgecnn
    from edgecnn.cli.progress import long_command
    from edgecnn.metrics.scores import figures_of

    with long_command(verbose) as listener:
        found = edgecnn.inspect(**options.of(context), listener=listener)
    if as_json:
        figures = figures_of(found)
        contents = figures.pop("contents")
        print_json(figures | contents | {"bytes_by_use": found.bytes_by_use})
    else:
        _show(found)


def _show(found: "Inspection") -> None:
    from edgecnn.parity.reports import size_text

    contents, card = found.contents, found.card
    results.print(f"{found.name}: {found.format}, {size_text(found.bytes or 0)}")
    for role, tensors in (("Input", contents.inputs), ("Output", contents.outputs)):
        for tensor in tensors:
            results.print(f"{role}: {tensor.name}, {tensor.type}, {_shape_text(tensor.shape)}")
    more = f" and {len(contents.labels) - _LABELS_SHOWN:,} more" if len(contents.labels) > _LABELS_SHOWN else ""
    results.print(f"Labels: {', '.join(contents.labels[:_LABELS_SHOWN]) or 'none stored'}{more}")
    if card:
        preprocessing = f"{card.front_end}, inside the file" if card.front_end else card.preprocessing
        results.print(f"Card: {card.precision.title}; preprocessing {preprocessing}; source {card.source}")
        if card.credit:
            results.print(f"Credit: {card.credit}")
    if found.plan:
        results.print("Plan: " + "; ".join(f"{key.replace('_', ' ')} {value}" for key, value in found.plan.items()))
    if contents.oldest_runtime:
        results.print(f"Oldest runtime: {contents.oldest_runtime}")
    if contents.footprint:
        results.print(footprint_text(contents.footprint))
    layers = [
        (layer.name, _shape_text(layer.weight_shape), layer.precision, f"{layer.bytes:,}") for layer in contents.layers
    ]
    ops = [(op.name, str(op.version or "-"), str(op.count)) for op in contents.ops]
    uses = [(use, f"{size:,}") for use, size in found.bytes_by_use.items()]
    for rows, text_columns in (
        ([("Layer", "Weights", "Precision", "Bytes"), *layers], 3),
        ([("Op", "Version", "Count"), *ops], 1),
        ([("Size by part", "Bytes"), *uses], 1),
    ):
        results.print()
        print_table(rows, text_columns=text_columns)


def _shape_text(shape: tuple[int | None, ...]) -> str:
    return " x ".join("N" if length is None else str(length) for length in shape)
