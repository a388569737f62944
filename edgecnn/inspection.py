"""`inspect`: what is inside a model or an exported file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgecnn.listener import SILENT, Listener
from edgecnn.model_file import contents_of, is_model_file, read_model_file
from edgecnn.original import Origin
from edgecnn_converters.contents import Contents, Layer, Tensor, count_ops
from edgecnn_converters.scaling import RAW_PIXELS
from edgecnn_runtime.card import ModelCard, format_of, has_card, read_card


@dataclass(frozen=True)
class Inspection:
    name: str
    format: str
    bytes: int | None
    """None for a live model."""
    contents: Contents
    card: ModelCard | None = None
    """Only edgecnn's exports have one."""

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
    model: Any = None, *, image_size: int | None = None, allow_code: bool = False, listener: Listener = SILENT
) -> Inspection:
    """Describe a run, a saved or live Keras model, or any tool's .tflite or .onnx file."""
    if not is_model_file(model):
        return _inspect_source(model, image_size, allow_code, listener)
    content = read_model_file(model)
    card = read_card(content, str(model)) if has_card(content) else None
    contents = contents_of(content, str(model))
    contents = replace(contents, labels=card.labels) if card else contents
    return Inspection(str(model), format_of(content), len(content), contents, card)


def _inspect_source(model: Any, image_size: int | None, allow_code: bool, listener: Listener) -> Inspection:
    origin = Origin.find(model, None, listener, image_size=image_size, allow_code=allow_code, needs_data=False)
    # The scaling would only change the values of weights, which are not shown.
    source = replace(origin, scale=RAW_PIXELS).open(None, listener)
    from edgecnn_converters.graph import layer_name

    loaded, nodes = source.loaded, source.graph.nodes()
    contents = Contents(
        inputs=(Tensor("pixels", str(loaded.input_dtype), (None, *loaded.input_shape)),),
        outputs=(Tensor(source.contract.output_kind, "float32", (None, source.contract.outputs)),),
        ops=count_ops((node.op, None) for node in nodes if node.inputs),
        layers=tuple(
            Layer(layer_name(node.name), node.kernel.shape, node.kernel.dtype.name, node.kernel.nbytes)
            for node in nodes
            if node.kernel is not None
        ),
        constant_bytes=sum(node.value.nbytes for node in nodes if node.value is not None),
        labels=origin.labels or (),
    )
    return Inspection(loaded.name, "tensorflow", _size_of(origin.model), contents)


def _size_of(model: Any) -> int | None:
    if not isinstance(model, str | Path):
        return None
    return sum(path.stat().st_size for path in (Path(model), *Path(model).rglob("*")) if path.is_file())
