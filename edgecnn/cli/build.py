from typer import Context, Exit

from edgecnn.cli import options
from edgecnn.cli.terminal import JsonOption, VerboseOption


def build(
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
    format: options.Format = "all",
    quantize: options.QuantizeOption = "auto",
    input: options.InputOption = None,
    c_array: options.CArray = False,
    max_drop: options.MaxDrop = "0.5%",
    embed_pictures: options.EmbedPictures = False,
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
    """Train, export, and prove parity. With no options: a sample of MNIST, in about a minute."""
    import edgecnn
    from edgecnn.cli.progress import long_command
    from edgecnn.cli.verdicts import show_export
    from edgecnn.models.runs import REPORT

    with long_command(verbose) as listener:
        run, result = edgecnn.build(**options.of(context), listener=listener)
    raise Exit(show_export(result, run.folder / REPORT, c_array, as_json, verbose))
