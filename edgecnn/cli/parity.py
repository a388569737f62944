from pathlib import Path
from typing import Annotated

from typer import Context, Exit

from edgecnn.cli import options
from edgecnn.cli.options import for_output, for_proof
from edgecnn.cli.terminal import JsonOption, VerboseOption


def parity(
    context: Context,
    files: options.Files,
    source: Annotated[Path | None, for_proof(help="The original: a run folder, .keras, .h5 or SavedModel.")] = None,
    reference: Annotated[Path | None, for_proof(help="In place of --source: the reference.npz of an export.")] = None,
    max_drop: options.MaxDrop = "0.5%",
    allow_unproven: Annotated[
        bool, for_proof("--allow-unproven", help="Exit 0 if there are too few images to tell.")
    ] = False,
    layers: Annotated[bool, for_proof("--layers", help="Find the first layer that differs from --source.")] = False,
    retrained: Annotated[
        bool, for_proof("--retrained", help="The files are of a newly trained model: compare accuracy only.")
    ] = False,
    provider: options.Provider = "cpu",
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    image_size: options.ImageSize = None,
    scale: options.Scale = None,
    channels: options.Channels = None,
    labels: options.Labels = None,
    allow_code: options.AllowCode = False,
    junit: Annotated[Path | None, for_output(help="Write JUnit XML to this file.")] = None,
    markdown: Annotated[Path | None, for_output(help="Append a summary to this file, such as a CI job's page.")] = None,
    report: options.Report = None,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Prove that files are as accurate as their original. Exit code: 0 pass, 1 fail, 2 bad input, 3 unproven."""
    import edgecnn
    from edgecnn.cli.progress import long_command
    from edgecnn.cli.verdicts import PARITY_FAILED, UNPROVEN, show_parity

    with long_command(verbose) as listener:
        result = edgecnn.check_parity(**options.of(context), listener=listener)
    show_parity(result, as_json)
    raise Exit({"pass": 0, "fail": PARITY_FAILED, "unproven": 0 if allow_unproven else UNPROVEN}[result.verdict])
