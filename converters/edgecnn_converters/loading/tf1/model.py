"""From a TensorFlow 1 graph, and the checkpoint with its weights if it is not frozen, to a loaded model."""

import copy
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from edgecnn_converters.loading.batch_size import for_any_batch, in_fixed_batches
from edgecnn_converters.loading.graph_defs import node_of, reachable
from edgecnn_converters.loading.graph_screening import screen_graph
from edgecnn_converters.loading.loaded import LoadedModel
from edgecnn_converters.loading.lowering import lower
from edgecnn_converters.loading.refusal import Refusal
from edgecnn_converters.loading.tf1.dropout import remove_dropout
from edgecnn_converters.loading.tf1.ends import find_image, find_scores, image_shape
from edgecnn_converters.loading.tf1.files import read_variables

_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_PHASE = re.compile(r"phase|train", re.IGNORECASE)
_REBUILD_ADVICE = "Build the net for inference, restore the weights, and save that."
# Any rate gives the same answers once the masks are gone, and this one without rounding.
_RATE = 0.5


def load_graph(graph: Any, checkpoint: Path | None, name: str, fingerprint: str, allow_code: bool) -> LoadedModel:
    rates = remove_dropout(graph)
    nodes = {node.name: node for node in graph.node}
    switches = {key for key, node in nodes.items() if _is_switch(node)}
    image = find_image(graph, nodes, rates | switches)
    dtype = tf.as_dtype(nodes[image].attr["dtype"].type)
    if not (dtype.is_floating or dtype.is_integer):
        raise Refusal(f"takes {dtype.name} at '{image}', not an array of pixels. {_REBUILD_ADVICE}")
    spec = tf.TensorSpec(image_shape(image, nodes), dtype)
    heads = [
        _Net.of(graph, checkpoint, image, spec, scores, rates, switches, allow_code)
        for scores in find_scores(image, nodes, rates | switches)
    ]
    # A net that was built twice on the same weights, for training and for testing, is one net.
    probe = heads[0].probe()
    if not all(_close(head.predict(probe), heads[0].predict(probe)) for head in heads[1:]):
        names = [head.scores for head in heads]
        raise Refusal(
            f"has the outputs {', '.join(names[:5])}, and no one of them is plainly its scores. "
            "Freeze it with the right one alone, as in "
            f"tf.compat.v1.graph_util.convert_variables_to_constants(session, graph_def, ['{names[0]}'])."
        )
    net = heads[0]
    tf.function(net.call, autograph=False).get_concrete_function(tf.TensorSpec(probe.shape, dtype))
    call = net.call if spec.shape[0] is None else for_any_batch(net.call, net.call, spec)
    return LoadedModel(name, fingerprint, tuple(spec.shape.as_list()[1:]), dtype.name, call, net.predict)


@dataclass
class _Net:
    """The part of a graph that computes one head's scores."""

    graph: Any
    image: str
    spec: Any
    scores: str
    variables: dict[str, Any]
    settings: dict[str, Any]
    """The values of the other placeholders."""

    @classmethod
    def of(
        cls,
        whole: Any,
        checkpoint: Path | None,
        image: str,
        spec: Any,
        scores: str,
        rates: set[str],
        switches: set[str],
        allow_code: bool,
    ) -> "_Net":
        graph = _part_for(whole, scores)
        if not allow_code:
            screen_graph(graph, [scores])
        if loops := [node.name for node in graph.node if node.op == "NextIteration"]:
            raise Refusal(f"has a TensorFlow 1 loop, '{loops[0]}'. Build it with static_rnn, and restore its weights.")
        variables = read_variables(checkpoint, [node.name for node in graph.node if node.op in _VARIABLES])
        net = cls(graph, image, spec, scores, variables, {})
        net._start()
        # Whether the switch is an is_training or an is_test shows in the answers.
        for position in (0, 1):
            net.settings = {
                node.name: np.array(_RATE if node.name in rates else position, _numpy_type(node))
                for node in graph.node
                if node.name in rates | switches
            }
            if net._answers_each_picture_alone():
                return net
        raise Refusal(
            "answers a picture differently each time, or in each batch: it was saved with augmentation left on, "
            f"or normalizing by each batch's own statistics. {_REBUILD_ADVICE}"
        )

    def _start(self) -> None:
        with tf.Graph().as_default() as graph:
            tf.graph_util.import_graph_def(self.graph, name="")
            assignments = [_assignment(graph.get_tensor_by_name(f"{k}:0"), v) for k, v in self.variables.items()]
        self._session = tf.compat.v1.Session(graph=graph)
        self._session.run(assignments)

    def predict(self, batch: NDArray[Any]) -> NDArray[Any]:
        """By TensorFlow's own session, so that the lowered graph is checked against something else."""

        def run(images: NDArray[Any]) -> Any:
            feeds = {f"{name}:0": value for name, value in (self.settings | {self.image: images}).items()}
            return self._session.run(f"{self.scores}:0", feeds)

        return np.asarray(
            run(batch) if self.spec.shape[0] is None else in_fixed_batches(run, self.spec.shape[0], batch)
        )

    def call(self, batch: Any) -> Any:
        images = tf.cast(batch, self.spec.dtype)
        scores = lower(self.graph, self.variables | self.settings, self.image, images, self.scores, self.spec.shape[0])
        if scores is None:
            raise Refusal(f"takes a branch or runs a loop that depends on the picture. {_REBUILD_ADVICE}")
        return scores

    def probe(self) -> NDArray[Any]:
        shape = [length or 224 for length in self.spec.shape[1:]]
        return np.asarray(np.random.default_rng(0).uniform(0, 2, (3, *shape)), self.spec.dtype.as_numpy_dtype)

    def _answers_each_picture_alone(self) -> bool:
        probe = self.probe()
        among_blanks = np.concatenate([probe[:1], probe[1:] * 0])
        return _close(self.predict(probe)[:1], self.predict(among_blanks)[:1])


def has_settings(graph: Any) -> bool:
    """Whether it must be told more than the image, such as a dropout rate."""
    unset = [node for node in graph.node if node.op == "Placeholder"]
    return any(map(_is_switch, unset)) or bool(remove_dropout(copy.deepcopy(graph)))


def _is_switch(node: Any) -> bool:
    if node.op not in ("Placeholder", "PlaceholderWithDefault"):
        return False
    dtype, shape = tf.as_dtype(node.attr["dtype"].type), tf.TensorShape(node.attr["shape"].shape)
    return not shape.rank and bool(dtype.is_bool or (dtype.is_integer and _PHASE.search(node.name)))


def _part_for(graph: Any, scores: str) -> Any:
    """Without the devices that it was trained on, and its updates of moving averages, which freezing breaks."""
    needed = reachable([scores], {node.name: list(map(node_of, node.input)) for node in graph.node})
    nodes = [node for node in graph.node if node.name in needed]
    part = tf.compat.v1.GraphDef(node=nodes, library=graph.library, versions=graph.versions)
    for node in part.node:
        node.ClearField("device")
        for key in ("_class", "_output_shapes"):
            node.attr.pop(key, None)
        if node.op in ("RefSwitch", "RefMerge", "RefIdentity"):
            node.op = node.op.removeprefix("Ref")
        elif node.op in ("Assign", "AssignAdd", "AssignSub"):
            node.op = "Identity"
            del node.input[1]
            for key in ("use_locking", "validate_shape"):
                node.attr.pop(key, None)
        elif node.op in ("AssignAddVariableOp", "AssignSubVariableOp"):
            node.op = "NoOp"
            # Waiting for the update's own value keeps it in its branch.
            node.input[:] = [f"^{node_of(node.input[1])}"]
            node.ClearField("attr")
    return part


def _assignment(variable: Any, value: Any) -> Any:
    if variable.dtype == tf.resource:
        return tf.raw_ops.AssignVariableOp(resource=variable, value=value)
    return tf.raw_ops.Assign(ref=variable, value=value).op


def _numpy_type(placeholder: Any) -> Any:
    return tf.as_dtype(placeholder.attr["dtype"].type).as_numpy_dtype


def _close(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return one.shape == other.shape and np.allclose(one, other, rtol=1e-3, atol=1e-6, equal_nan=True)
