"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from edgecnn.errors import UsageError
from edgecnn.exporting.options import QUANTIZE, Input
from edgecnn.training.recipes import RECIPES
from edgecnn_runtime.card import Preprocessing

_YOUR_MODEL = "For a model trained elsewhere"
_TUNING = "Changes to the recipe"

Model = Annotated[
    Path | None, Argument(help="A run folder, .keras, .h5 or SavedModel. Default: the last finished training.")
]
ModelOrFile = Annotated[
    Path | None,
    Argument(help="A run folder, .keras, .h5, SavedModel, .tflite or .onnx. Default: the last finished training."),
]
Data = Annotated[
    str | None,
    Option(help="An IDX folder, .npz, CSV, class folders, or mnist-sample, mnist, fashion-mnist or cifar10."),
]
LabelColumn = Annotated[str | None, Option(help="The column of a table in --data that holds the labels.")]
Force = Annotated[bool, Option("--force", help="Replace a trained model, or the export of another one.")]
EmbedPictures = Annotated[
    bool, Option("--embed-pictures", help="Put the test pictures into the reference, so that it needs no --data.")
]
MaxDrop = Annotated[str, Option(help="The accuracy that an export may lose, in points, with the % sign.")]
QuantizeOption = Annotated[
    str,
    Option(metavar=f"[{'|'.join(QUANTIZE)}]", help="auto ships int8 if that passes parity, else a higher precision."),
]
InputOption = Annotated[
    Input | None, Option(help="photo files prepare an RGB picture themselves. Default: both for an ink model.")
]
ImageSize = Annotated[int | None, Option(help="The side that pictures are resized to.")]
Preprocess = Annotated[Preprocessing | None, Option(help="How pictures are prepared. Default: chosen by measurement.")]
Provider = Annotated[Literal["cpu", "cuda", "auto"], Option(help="Where an ONNX file runs.")]
Report = Annotated[Path | None, Option(help="Write an HTML report to this file.")]

Scale = Annotated[
    str | None,
    Option(
        help="Its input: 0..1, 0..255, -1..1, caffe, torch, l2 or MEAN/DEVIATION. Default: found from --data.",
        rich_help_panel=_YOUR_MODEL,
    ),
]
Channels = Annotated[
    Literal["rgb", "bgr"] | None,
    Option(help="The order in which it takes colours. Default: found from --data.", rich_help_panel=_YOUR_MODEL),
]
Labels = Annotated[Path | None, Option(help="A text file with a line for each output.", rich_help_panel=_YOUR_MODEL)]
AllowCode = Annotated[
    bool, Option("--allow-code", help="Run Python code stored in the model file.", rich_help_panel=_YOUR_MODEL)
]

Recipe = Annotated[str | None, Option(help=f"One of: {', '.join(RECIPES)}. Default: mobile for photos, else edge.")]
Backbone = Annotated[
    str | None, Option(help="mobilenet-v3-short or mobilenet-v3-large. Default: by the recipe and the data.")
]
Weights = Annotated[Path | None, Option(help="A local copy of the pretrained weights, in place of a download.")]
RunFolder = Annotated[Path | None, Option(help="The run folder. Default: a new one under runs/.")]
Seed = Annotated[int | None, Option(help="The same seed gives the same model. Default: 0.")]
Epochs = Annotated[float | None, Option(help="Passes over the data.", rich_help_panel=_TUNING)]
Steps = Annotated[int | None, Option(help="Batches, in place of --epochs.", rich_help_panel=_TUNING)]
BatchSize = Annotated[int | None, Option(help="Images in a batch.", rich_help_panel=_TUNING)]
LearningRate = Annotated[float | None, Option(help="The peak learning rate.", rich_help_panel=_TUNING)]
Dropout = Annotated[float | None, Option(help="The share of units dropped in the head.", rich_help_panel=_TUNING)]
L2 = Annotated[float | None, Option(help="The L2 penalty on hidden dense layers.", rich_help_panel=_TUNING)]
Augmentation = Annotated[float | None, Option(help="How strongly to warp images; 0 is off.", rich_help_panel=_TUNING)]
Mirror = Annotated[
    bool | None,
    Option(help="Also train on mirror images. Default: the mobile recipes measure it.", rich_help_panel=_TUNING),
]
AverageWeights = Annotated[bool | None, Option(help="Keep a moving average of the weights.", rich_help_panel=_TUNING)]


def data_source(data: str | None, label_column: str | None) -> str | None:
    """--data and --label-column as the one text that the library takes, and that runs and references store."""
    if label_column is None:
        return data
    if data is None:
        raise UsageError("--label-column names a column of --data. Give --data too.")
    from edgecnn.data.layouts import source_with_column

    return source_with_column(data, label_column)
