"""Options that several commands share, under the headings that --help lists them by."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option

from edgecnn.exporting.options import QUANTIZE, Formats, Input
from edgecnn.models.backbones import BACKBONES
from edgecnn.training.recipes import RECIPES
from edgecnn_runtime.card import Preprocessing

for_data = partial(Option, rich_help_panel="Data")
for_training = partial(Option, rich_help_panel="Training")
for_tuning = partial(Option, rich_help_panel="Changes to the recipe")
for_export = partial(Option, rich_help_panel="Export")
for_proof = partial(Option, rich_help_panel="The parity check")
for_your_model = partial(Option, rich_help_panel="For a model trained elsewhere")
for_output = partial(Option, rich_help_panel="Output")

Model = Annotated[
    Path | None, Argument(help="A run folder, .keras, .h5 or SavedModel. Default: the last finished training.")
]
ModelOrFile = Annotated[
    Path | None,
    Argument(help="A run folder, .keras, .h5, SavedModel, .tflite or .onnx. Default: the last finished training."),
]
Files = Annotated[list[Path], Argument(help="The .tflite and .onnx files, from edgecnn or any other tool.")]
Provider = Annotated[Literal["cpu", "cuda", "auto"], Option(help="Where an ONNX file runs.")]

Data = Annotated[
    str | None,
    for_data(
        help="A folder of class folders, a CSV, .npz or IDX files; or mnist-sample, mnist, fashion-mnist or cifar10."
    ),
]
LabelColumn = Annotated[str | None, for_data(help="The column of a table in --data that holds the labels.")]
ImageSize = Annotated[int | None, for_data(help="The width and height that pictures are resized to.")]
Preprocess = Annotated[
    Preprocessing | None,
    for_data(help="How a picture becomes the input. ink finds a handwritten digit. Default: chosen from the data."),
]

Recipe = Annotated[
    str | None, for_training(help=f"One of: {', '.join(RECIPES)}. Default: mobile for photos, else edge.")
]
Backbone = Annotated[
    str | None, for_training(help=f"One of: {', '.join(BACKBONES)}. Default: by the recipe and the data.")
]
Weights = Annotated[Path | None, for_training(help="A file or folder with the pretrained weights, for offline use.")]
MaxSize = Annotated[
    int | None, for_training(metavar="BYTES", help="Train the most accurate net whose int8 file fits this size.")
]
MaxRam = Annotated[
    int | None,
    for_training(metavar="BYTES", help="Train the most accurate net whose TFLite Micro arena fits this size."),
]
Seed = Annotated[int | None, for_training(help="The same seed gives the same model. Default: 0.", show_default=False)]
Resume = Annotated[bool, for_training("--resume", help="Continue the training in --out, or the last unfinished one.")]
EvalEvery = Annotated[int | None, for_training(help="Steps between validations. Default: a tenth of the run.")]
TensorBoard = Annotated[bool, for_training("--tensorboard", help="Write TensorBoard logs into the run folder.")]

Epochs = Annotated[float | None, for_tuning(help="Passes over the data.")]
Steps = Annotated[int | None, for_tuning(help="The number of batches to train on, in place of --epochs.")]
BatchSize = Annotated[int | None, for_tuning(help="Images in a batch.")]
LearningRate = Annotated[float | None, for_tuning(help="The peak learning rate.")]
Dropout = Annotated[float | None, for_tuning(help="The dropout rate before the last layer.")]
L2 = Annotated[float | None, for_tuning(help="The L2 penalty on hidden dense layers.")]
Augmentation = Annotated[float | None, for_tuning(help="How strongly to augment images: 0 is off, and 1 moderate.")]
Mirror = Annotated[
    bool | None, for_tuning(help="Also train on mirror images. Default: chosen from the data for photos, else off.")
]
AverageWeights = Annotated[bool | None, for_tuning(help="Keep a moving average of the weights.")]

Format = Annotated[Formats, for_export(help="The file format.")]
QuantizeOption = Annotated[
    str,
    for_export(metavar="PRECISION", help=f"One of: {', '.join(QUANTIZE)}. auto takes the smallest that passes parity."),
]
InputOption = Annotated[
    Input | None,
    for_export(
        help="For digit models: photo finds the digit in a camera picture, and tensor takes 28x28 pixels. "
        "Default: both. Leave it out for a classifier of colour photos."
    ),
]
CArray = Annotated[bool, for_export("--c-array", help="Also write model.h and model.cc for TFLite Micro.")]

MaxDrop = Annotated[str, for_proof(help="The percentage points of accuracy that may be lost, such as 1%.")]
EmbedPictures = Annotated[
    bool, for_proof("--embed-pictures", help="Store the test pictures in reference.npz, so that CI needs no --data.")
]

Scale = Annotated[
    str | None,
    for_your_model(
        help="Its input scaling: 0..1, 0..255, -1..1, caffe, torch, l2 or MEAN/DEVIATION. Default: found from --data."
    ),
]
Channels = Annotated[
    Literal["rgb", "bgr"] | None,
    for_your_model(help="The order in which it takes colours. Default: found from --data."),
]
Labels = Annotated[Path | None, for_your_model(help="A text file that names its classes, a line for each output.")]
AllowCode = Annotated[bool, for_your_model("--allow-code", help="Run Python code stored in the model file.")]

RunFolder = Annotated[Path | None, for_output(help="The run folder. Default: a new one under runs/.")]
Force = Annotated[bool, for_output("--force", help="Replace a trained model, or the export of another one.")]
Report = Annotated[Path | None, for_output(help="Write an HTML report to this file.")]


def of(context: Context) -> dict[str, Any]:
    """A command's options as keywords for its library function, which has the same names for them."""
    return {name: value for name, value in context.params.items() if name not in ("as_json", "verbose")}
