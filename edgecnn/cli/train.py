from typing import TYPE_CHECKING

from typer import Context

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption, print_json, results

if TYPE_CHECKING:
    from edgecnn.models.runs import Run


def train(
    context: Context,
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    image_size: options.ImageSize = None,
    preprocess: options.Preprocess = None,
    recipe: options.Recipe = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    max_size: options.MaxSize = None,
    max_ram: options.MaxRam = None,
    seed: options.Seed = None,
    resume: options.Resume = False,
    eval_every: options.EvalEvery = None,
    tensorboard: options.TensorBoard = False,
    epochs: options.Epochs = None,
    steps: options.Steps = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    dropout: options.Dropout = None,
    l2: options.L2 = None,
    augmentation: options.Augmentation = None,
    mirror: options.Mirror = None,
    average_weights: options.AverageWeights = None,
    out: options.RunFolder = None,
    force: options.Force = False,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Train a classifier into a run folder. With no options: the edge recipe on a sample of MNIST."""
    import edgecnn
    from edgecnn.cli.progress import long_command

    with long_command(verbose) as listener:
        run = edgecnn.train(**options.of(context), listener=listener)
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
