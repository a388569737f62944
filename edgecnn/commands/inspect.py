"""`inspect`: what is inside a model or an exported file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgecnn.exporting.plan_file import read_plan
from edgecnn.listener import SILENT, Listener
from edgecnn.models.model_files import is_model_file
from edgecnn.models.opening import open_original
from edgecnn.models.request import ModelHints, ModelOption, ModelRequest
from edgecnn_converters.conventions import RAW_PIXELS
from edgecnn_converters.file_summary import summarize
from edgecnn_converters.summary import Layer, ModelSummary, Tensor, count_ops
from edgecnn_runtime.card import ModelCard, format_of, has_card, read_card
from edgecnn_runtime.classifier import read_model


@dataclass(frozen=True)
class Inspection:
    name: str
    format: str
    bytes: int | None
    """None for a live model."""
    contents: ModelSummary
    card: ModelCard | None = None
    """Only edgecnn's exports have one."""
    plan: dict[str, Any] | None = None
    """How an export was quantized, if its plan lies beside it."""

    @property
    def bytes_by_use(self) -> dict[str, int]:
        weights = sum(layer.bytes for layer in self.contents.layers)
        uses = {
            "weights": weights,
            "biases, scales and other constants": self.contents.constant_bytes - weights,
            "card and metadata": self.contents.metadata_bytes,
        }
        uses["the graph and all else"] = (self.bytes or 0) - sum(uses.values())
        return {use: size for use, size in uses.items() if size > 0}


def inspect(
    model: ModelOption | None = None,
    *,
    image_size: int | None = None,
    allow_code: bool = False,
    listener: Listener = SILENT,
) -> Inspection:
    """Describe a run, a saved or live Keras model, or any tool's .tflite or .onnx file."""
    if not is_model_file(model):
        return _inspect_source(model, ModelHints(image_size=image_size, allow_code=allow_code), listener)
    content, _ = read_model(model)
    card = read_card(content, str(model)) if has_card(content) else None
    contents = summarize(content, str(model))
    contents = replace(contents, labels=card.labels) if card else contents
    return Inspection(str(model), format_of(content), len(content), contents, card, read_plan(Path(model), content))


def _inspect_source(model: ModelOption | None, hints: ModelHints, listener: Listener) -> Inspection:
    request = ModelRequest.find(model, None, listener, hints, needs_data=False)
    # The scaling would only change the values of weights, which are not shown.
    source = open_original(replace(request, conventions=(RAW_PIXELS,)), None, listener)
    from edgecnn_converters.graph.ir import layer_name

    loaded, nodes = source.loaded, source.graph.nodes()
    contents = ModelSummary(
        inputs=(Tensor("pixels", str(loaded.input_dtype), (None, *loaded.input_shape)),),
        outputs=(Tensor(source.io.output_kind, "float32", (None, source.io.outputs)),),
        ops=count_ops((node.op, None) for node in nodes if node.inputs),
        layers=tuple(
            Layer(layer_name(node.name), node.kernel.shape, node.kernel.dtype.name, node.kernel.nbytes)
            for node in nodes
            if node.kernel is not None
        ),
        constant_bytes=sum(node.value.nbytes for node in nodes if node.value is not None),
        labels=request.run.labels if request.run else loaded.labels,
    )
    return Inspection(loaded.name, "tensorflow", _size_of(request.model), contents)


def _size_of(model: Any) -> int | None:
    if not isinstance(model, str | Path):
        return None
    return sum(path.stat().st_size for path in (Path(model), *Path(model).rglob("*")) if path.is_file())
