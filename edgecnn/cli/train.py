from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, print_json, results

if TYPE_CHECKING:
    from edgecnn.models.runs import Run


def train(
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    recipe: options.Recipe = None,
    out: options.RunFolder = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    seed: options.Seed = None,
    image_size: options.ImageSize = None,
    preprocess: options.Preprocess = None,
    eval_every: Annotated[int | None, Option(help="Steps between validations. Default: a tenth of the run.")] = None,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Write TensorBoard logs into the run folder.")] = False,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the run in --out, or the last unfinished one.")
    ] = False,
    force: options.Force = False,
    epochs: options.Epochs = None,
    steps: options.Steps = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    dropout: options.Dropout = None,
    l2: options.L2 = None,
    augmentation: options.Augmentation = None,
    mirror: options.Mirror = None,
    average_weights: options.AverageWeights = None,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Train a classifier into a run folder. With no options: the edge recipe on a sample of MNIST."""
    import edgecnn
    from edgecnn.cli.progress import long_command

    with long_command(verbose) as listener:
        run = edgecnn.train(
            options.data_source(data, label_column),
            recipe,
            out,
            backbone=backbone,
            seed=seed,
            image_size=image_size,
            preprocess=preprocess,
            eval_every=eval_every,
            tensorboard=tensorboard,
            resume=resume,
            force=force,
            listener=listener,
            epochs=epochs,
            weights=weights,
            steps=steps,
            batch_size=batch_size,
            learning_rate=learning_rate,
            dropout=dropout,
            l2=l2,
            augmentation=augmentation,
            mirror=mirror,
            average_weights=average_weights,
        )
    show_run(run, as_json)


def show_run(run: "Run", as_json: bool) -> None:
    if as_json:
        figures = {"parameters": run.parameters, "validation_accuracy": run.validation_accuracy, "seconds": run.seconds}
        print_json({"run": run.folder, "model": run.model_path, **figures})
    else:
        results.print(
            f"Trained {run.model_path} in {run.seconds:.0f} s: {run.validation_accuracy:.2%} on validation images."
        )
        results.print("Next: edgecnn export --format all")
