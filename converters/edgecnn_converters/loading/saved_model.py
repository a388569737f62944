"""A SavedModel folder, called through its serving signature."""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from edgecnn_converters.loading.batch_size import Call, for_any_batch, in_fixed_batches, traced_once
from edgecnn_converters.loading.graph_screening import screen_saved_model
from edgecnn_converters.loading.loaded import LoadedModel
from edgecnn_converters.loading.losses import loss_text
from edgecnn_converters.loading.lowering import lower_function, needs_lowering
from edgecnn_converters.loading.raw_ops import computes_in_16_bits, widened
from edgecnn_converters.loading.refusal import Refusal
from edgecnn_converters.loading.tf1.model import has_settings, load_graph

_EXPORT_ADVICE = "Export it with a signature from a batch of images to their class scores."
_SCORE_NAMES = ("prob", "softmax", "score", "logit")


def load_saved_model(folder: Path, name: str, fingerprint: str, allow_code: bool) -> LoadedModel:
    graph = _graph_in(folder)
    # A TensorFlow 1 signature may be missing, or want a keep_prob beside the image.
    if not graph.HasField("object_graph_def") and (not graph.signature_def or has_settings(graph.graph_def)):
        return load_graph(graph.graph_def, folder / "variables" / "variables", name, fingerprint, allow_code)
    loaded = _load_mended(graph, folder, allow_code)
    function, image = _entry_point(loaded)
    if not (image.dtype.is_floating or image.dtype.is_integer) or not image.shape.rank:
        raise Refusal(f"takes {image.dtype.name} of shape {image.shape}, not an array of pixels. {_EXPORT_ADVICE}")
    traced = tf.function(function).get_concrete_function(image)
    scores = _scores_among(traced.structured_outputs)

    def call_exactly(batch: Any, keep_alive: Any = loaded) -> Any:
        # A signature's variables are freed with the object that they were loaded into.
        return tf.nest.flatten(function(tf.cast(batch, image.dtype)))[scores]

    def call_lowered(batch: Any) -> Any:
        lowered = lower_function(call_exactly, image, tf.cast(batch, widened(image.dtype)))
        return call_exactly(batch) if lowered is None else lowered

    definition = traced.graph.as_graph_def()
    call: Call = call_lowered if needs_lowering(definition) else call_exactly
    # As for a Keras file, mixed precision only served training, and its rounding is no part of the answers.
    size, *shape = image.shape.as_list()
    widening = call if size else traced_once(call, widened(image.dtype))
    run = widening if computes_in_16_bits(definition) else call_exactly

    def predict(batch: Any) -> Any:
        return np.asarray(in_fixed_batches(run, size, batch) if size else run(batch))

    _refuse_randomness(predict, shape)
    if size:
        call = for_any_batch(call, call_lowered, image)
    return LoadedModel(name, fingerprint, tuple(shape), widened(image.dtype).name, call, predict, loss=_loss_in(folder))


def _loss_in(folder: Path) -> str:
    """Keras 2 noted it, as JSON inside a protocol buffer."""
    notes = folder / "keras_metadata.pb"
    text = (notes if notes.is_file() else folder / "saved_model.pb").read_bytes().decode("latin1")
    _, found, rest = text.partition('"training_config": {"loss": ')
    return loss_text(json.JSONDecoder().raw_decode(rest)[0]) if found else ""


def _graph_in(folder: Path) -> Any:
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    graphs = sorted(saved.meta_graphs, key=lambda graph: list(graph.meta_info_def.tags) != ["serve"])
    if not graphs:
        raise Refusal(f"has a saved_model.pb with no graph in it. {_EXPORT_ADVICE}")
    return graphs[0]


def _load_mended(graph: Any, folder: Path, allow_code: bool) -> Any:
    if not allow_code:
        screen_saved_model(graph)
    if graph.saver_def.restore_op_name and graph.HasField("object_graph_def") and not (folder / "variables").is_dir():
        raise Refusal("lacks its 'variables' folder, which holds the weights. Copy the whole SavedModel folder.")
    # The optimizers of early versions cannot be revived, and nothing here needs their state.
    for node in graph.object_graph_def.nodes:
        node.ClearField("slot_variables")
    with tempfile.TemporaryDirectory() as copy:
        (Path(copy) / "saved_model.pb").write_bytes(saved_model_pb2.SavedModel(meta_graphs=[graph]).SerializeToString())
        for part in ("variables", "assets"):
            if (folder / part).is_dir():
                shutil.copytree(folder / part, Path(copy) / part)
        return tf.saved_model.load(copy)


def _entry_point(loaded: Any) -> tuple[Callable[[Any], Any], Any]:
    """What to call with a batch, and the specification of that batch."""
    signatures = dict(loaded.signatures)
    if not signatures:
        return _own_call(loaded)
    # An estimator's default signature takes serialized examples, and another beside it takes the pixels.
    names = [name for name in signatures if _takes_numbers(signatures[name])] or list(signatures)
    usual = [name for name in ("serving_default", "serve", "predict") if name in names]
    if len(names) > 1 and not usual:
        raise Refusal(
            f"has several signatures ({', '.join(sorted(names))}). Export it with one named 'serving_default'."
        )
    signature = signatures[(usual or names)[0]]
    inputs = signature.structured_input_signature[1]
    if len(inputs) != 1:
        raise Refusal(
            f"has {len(inputs)} inputs ({', '.join(sorted(inputs))}), where a classifier has one. {_EXPORT_ADVICE}"
        )
    ((key, image),) = inputs.items()
    return lambda batch: signature(**{key: batch}), image


def _takes_numbers(signature: Any) -> bool:
    return [spec.dtype.is_numeric for spec in signature.structured_input_signature[1].values()] == [True]


def _own_call(loaded: Any) -> tuple[Callable[[Any], Any], Any]:
    """Without signatures, the object's own `__call__`, as it was traced outside training."""
    for trace in getattr(getattr(loaded, "__call__", None), "concrete_functions", []):  # noqa: B004
        args, keywords = trace.structured_input_signature
        image, *others = tf.nest.flatten((args, keywords))
        if isinstance(image, tf.TensorSpec) and all(other is None or other is False for other in others):

            def call(batch: Any, trace: Any = trace, others: list[Any] = others) -> Any:
                args, keywords = tf.nest.pack_sequence_as(trace.structured_input_signature, [batch, *others])
                return loaded(*args, **keywords)

            return call, image
    raise Refusal(f"has no signature, and nothing else that can be called on images. {_EXPORT_ADVICE}")


def _scores_among(outputs: Any) -> int:
    """Which of the flattened outputs holds the class scores. Estimators give the winning class beside them."""
    tensors = tf.nest.flatten(outputs)
    names = sorted(outputs) if isinstance(outputs, dict) and len(outputs) == len(tensors) else [t.name for t in tensors]
    floats = [index for index, tensor in enumerate(tensors) if tensor.dtype.is_floating]
    for word in ("", *_SCORE_NAMES):
        if len(fitting := [index for index in floats if word in names[index].lower()]) == 1:
            return fitting[0]
    raise Refusal(f"has the outputs {', '.join(names)}, and no one of them is plainly its scores. {_EXPORT_ADVICE}")


def _refuse_randomness(call: Callable[[Any], Any], shape: list[int | None]) -> None:
    """Keras's `export` can leave augmentation on, and a graph has no switch to turn it off."""
    if None in shape:
        return
    batch = tf.random.stateless_uniform([16, *shape], seed=(0, 0), maxval=2)
    if not np.allclose(call(batch), call(batch), rtol=1e-3, atol=1e-5, equal_nan=True):
        raise Refusal(
            "answers differently each time it is asked: it was exported with augmentation or dropout left on. "
            "Give the .keras file instead, or export the model without those layers."
        )
