from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, messages, print_json, print_table, results


def evaluate(
    model: options.ModelOrFile = None,
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    provider: options.Provider = "cpu",
    report: options.Report = None,
    scale: options.Scale = None,
    channels: options.Channels = None,
    labels: options.Labels = None,
    image_size: options.ImageSize = None,
    allow_code: options.AllowCode = False,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Measure the accuracy of a model or an exported file on test images, for each class too."""
    import edgecnn
    from edgecnn.cli.progress import long_command
    from edgecnn.files import check_report_path
    from edgecnn.metrics.scores import figures_of

    with long_command(verbose) as listener:
        if report:
            check_report_path(report)
        score = edgecnn.evaluate(
            model,
            options.data_source(data, label_column),
            scale=scale,
            channels=channels,
            labels=labels,
            image_size=image_size,
            allow_code=allow_code,
            provider=provider,
            listener=listener,
        )
        if report:
            edgecnn.write_report(report, score)
    if score.caveat:
        messages.print(score.caveat)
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
