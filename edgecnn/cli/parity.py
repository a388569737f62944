from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption


def parity(
    files: Annotated[list[Path], Argument(help="The .tflite and .onnx files, from edgecnn or any other tool.")],
    source: Annotated[Path | None, Option(help="The original: a run folder, .keras, .h5 or SavedModel.")] = None,
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    reference: Annotated[Path | None, Option(help="In place of --source: the file that export wrote.")] = None,
    max_drop: options.MaxDrop = "0.5%",
    allow_unproven: Annotated[bool, Option("--allow-unproven", help="Exit 0 where there are too few images.")] = False,
    provider: options.Provider = "cpu",
    layers: Annotated[bool, Option("--layers", help="Find the layer where a file departs from --source.")] = False,
    retrained: Annotated[
        bool, Option("--retrained", help="The files are of a new version: judge their accuracy, not their closeness.")
    ] = False,
    junit: Annotated[Path | None, Option(help="Write JUnit XML to this file.")] = None,
    markdown: Annotated[Path | None, Option(help="Append a summary to this file, such as a CI job's page.")] = None,
    report: options.Report = None,
    scale: options.Scale = None,
    channels: options.Channels = None,
    labels: options.Labels = None,
    image_size: options.ImageSize = None,
    allow_code: options.AllowCode = False,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Prove that files are as accurate as their original. Exit code: 0 pass, 1 fail, 2 bad input, 3 unproven."""
    import edgecnn
    from edgecnn.cli.progress import long_command
    from edgecnn.cli.verdicts import PARITY_FAILED, UNPROVEN, show_verdicts
    from edgecnn.commands.bench import with_latencies
    from edgecnn.files import append_text, check_report_path, write_file
    from edgecnn.parity.reports import to_junit, to_markdown

    with long_command(verbose) as listener:
        for path in filter(None, (junit, markdown, report)):
            check_report_path(path)
        result = edgecnn.check_parity(
            files,
            source,
            options.data_source(data, label_column),
            reference=reference,
            max_drop=max_drop,
            provider=provider,
            layers=layers,
            retrained=retrained,
            scale=scale,
            channels=channels,
            labels=labels,
            image_size=image_size,
            allow_code=allow_code,
            listener=listener,
        )
        if junit:
            write_file(junit, to_junit(result, allow_unproven))
        if report:
            edgecnn.write_report(report, with_latencies(result))
        if markdown:
            append_text(markdown, to_markdown(result))
    show_verdicts(result, as_json, is_export=False)
    raise Exit({"pass": 0, "fail": PARITY_FAILED, "unproven": 0 if allow_unproven else UNPROVEN}[result.verdict])
