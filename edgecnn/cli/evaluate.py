from typer import Context

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, messages, print_json, print_table, results


def evaluate(
    context: Context,
    model: options.ModelOrFile = None,
    provider: options.Provider = "cpu",
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    image_size: options.ImageSize = None,
    scale: options.Scale = None,
    channels: options.Channels = None,
    labels: options.Labels = None,
    allow_code: options.AllowCode = False,
    report: options.Report = None,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Measure the accuracy of a model or an exported file on test images, for each class too."""
    import edgecnn
    from edgecnn.cli.progress import long_command
    from edgecnn.metrics.scores import figures_of

    with long_command(verbose) as listener:
        score = edgecnn.evaluate(**options.of(context), listener=listener)
    if score.caveat:
        messages.print(score.caveat)
    if score.poor:
        messages.print(score.poor, style="red")
    if as_json:
        print_json(figures_of(score))
        return
    rows = [(entry.label, f"{entry.images:,}", f"{entry.accuracy:.2%}") for entry in score.classes]
    print_table([("Class", "Images", "Accuracy"), *rows])
    rows = [
        (
            f"{point.threshold:g}" + (" (this model's)" if 0 < point.threshold == score.unsure_below else ""),
            f"{point.kept:.2%}",
            "-" if point.accuracy is None else f"{point.accuracy:.2%}",
        )
        for point in score.coverage
    ]
    print_table([("Unsure below", "Kept", "Their accuracy"), *rows])
    images = f"{score.images:,} images" + ("" if score.held_out else " that it may have been trained on")
    results.print(f"Accuracy {score.accuracy:.2%} on {images}; calibration error {score.calibration_error:.2%}.")
