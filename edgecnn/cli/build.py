from typer import Exit

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, messages


def build(
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    recipe: options.Recipe = None,
    out: options.RunFolder = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    seed: options.Seed = None,
    image_size: options.ImageSize = None,
    preprocess: options.Preprocess = None,
    quantize: options.QuantizeOption = "auto",
    input: options.InputOption = None,
    max_drop: options.MaxDrop = "0.5%",
    embed_pictures: options.EmbedPictures = False,
    force: options.Force = False,
    epochs: options.Epochs = None,
    steps: options.Steps = None,
    batch_size: options.BatchSize = None,
    mirror: options.Mirror = None,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Train, export to both formats, and prove parity. With no options: a sample of MNIST, in about a minute."""
    import edgecnn
    from edgecnn.cli.precisions import show_precisions
    from edgecnn.cli.progress import long_command
    from edgecnn.cli.verdicts import exit_code_of_export, show_verdicts, show_what_to_ship
    from edgecnn.models.runs import REPORT

    with long_command(verbose) as listener:
        run, result = edgecnn.build(
            options.data_source(data, label_column),
            recipe,
            out,
            quantize=quantize,
            input=input,
            max_drop=max_drop,
            embed_pictures=embed_pictures,
            force=force,
            listener=listener,
            backbone=backbone,
            seed=seed,
            image_size=image_size,
            preprocess=preprocess,
            epochs=epochs,
            weights=weights,
            steps=steps,
            batch_size=batch_size,
            mirror=mirror,
        )
    show_precisions(result)
    show_what_to_ship(result)
    messages.print(f"The report is {run.folder / REPORT}.")
    show_verdicts(result, as_json)
    raise Exit(exit_code_of_export(result))
