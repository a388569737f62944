from dataclasses import replace

from typer import Context, Exit

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, print_json, results


def shrink(
    context: Context,
    model: options.Model = None,
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    image_size: options.ImageSize = None,
    max_size: options.MaxSize = None,
    max_ram: options.MaxRam = None,
    max_drop: options.MaxDrop = "0.5%",
    weights: options.Weights = None,
    seed: options.Seed = 0,
    epochs: options.Epochs = None,
    scale: options.Scale = None,
    channels: options.Channels = None,
    labels: options.Labels = None,
    allow_code: options.AllowCode = False,
    out: options.RunFolder = None,
    force: options.Force = False,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Distil a model into the smallest net that is as accurate. Exit code 1 if there is none."""
    import edgecnn
    from edgecnn.cli.progress import long_command
    from edgecnn.cli.verdicts import PARITY_FAILED
    from edgecnn.metrics.scores import figures_of
    from edgecnn.parity.reports import size_text

    with long_command(verbose) as listener:
        result = edgecnn.shrink(**options.of(context), listener=listener)
    if as_json:
        print_json(figures_of(replace(result, run=None)) | {"run": result.run and result.run.folder})
    elif result.run and result.weights and result.bytes:
        results.print(
            f"{result.run.folder} has {result.weights:,} weights, {result.source_weights / result.weights:.0f}x fewer: "
            f"{size_text(result.bytes)} as int8."
        )
        if result.accuracy is not None:
            results.print(f"Accuracy {result.accuracy:.2%}; the original's is {result.source_accuracy:.2%}.")
        results.print(f"It is a new model: {result.disagreements:,} of {result.images:,} answers changed.")
        results.print(f"Verdict: {result.verdict}. {result.reason}")
    else:
        results.print(f"Nothing fits, so nothing was written. {result.reason}")
    raise Exit(0 if result.run else PARITY_FAILED)
