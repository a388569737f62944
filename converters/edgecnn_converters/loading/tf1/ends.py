"""Finds the image and the class scores in a graph that also has labels, a loss, an optimizer and summaries."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import tensorflow as tf

from edgecnn_converters.loading.graph_defs import Nodes, ancestors, reachable, sources_of
from edgecnn_converters.loading.refusal import Refusal

_WEIGHTED = ("Conv2D", "DepthwiseConv2dNative", "MatMul", "BatchMatMulV2")
_GRADIENT = re.compile(r"(^|/)gradients(_\d+)?/")
_LOSSES = ("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits", "LogSoftmax", "Log")
_CHOICES = ("ArgMax", "InTopK", "InTopKV2", "TopKV2")
_ENDS_A_HEAD = {"Softmax", *_CHOICES, *_LOSSES, "Shape", "ShapeN", "Size", "Rank", "Round", "Greater"}
_KEEPS_SHAPE = ("Add", "AddV2", "Sub", "Mul", "Div", "RealDiv", "Identity", "Cast")


def find_image(graph: Any, nodes: Nodes, settings: set[str]) -> str:
    """The placeholder that the first layer takes. `settings` are those that are no data, such as a dropout rate."""
    data = {name for name, node in nodes.items() if node.op == "Placeholder"} - settings
    users = _users_in(nodes)
    fed = {name: reachable([name], users) for name in sorted(data)}
    for layer in (node for node in graph.node if node.op in _WEIGHTED and not _GRADIENT.search(node.name)):
        match [name for name, reached in fed.items() if layer.name in reached]:
            case [image]:
                return image
            case [_, *_] as several:
                raise Refusal(f"has the inputs {', '.join(several)}, where a classifier has one. Save it with one.")
    raise Refusal(
        "has no placeholder that leads to its layers: it reads its pictures by itself, from a queue or a data set. "
        "Build the net on a placeholder for a batch of images, restore the weights, and save that."
    )


def image_shape(image: str, nodes: Nodes) -> list[int | None]:
    """As declared, or as the first op that needs a shape shows it."""
    # Early graphs wrote an unknown shape as a scalar's.
    if (declared := tf.TensorShape(nodes[image].attr["shape"].shape)).rank:
        return list(declared.as_list())
    users, pending = _users_in(nodes), [image]
    for name in pending:
        for user in (nodes[user] for user in users[name] if sources_of(nodes[user])[0] == name):
            second = _shape_or_value(sources_of(user)[-1], nodes)
            if user.op == "Reshape" and second and second[1] is not None:
                return [None, *map(int, second[1][1:])]
            if user.op == "MatMul" and second:
                return [None, second[0][user.attr["transpose_b"].b]]
            if user.op == "Conv2D" and second:
                return [None, None, None, second[0][2]]
            pending += [user.name] if user.op in _KEEPS_SHAPE else []
    raise Refusal(f"does not say what shape its input '{image}' has. Save it with a shape on that placeholder.")


def _shape_or_value(name: str, nodes: Nodes) -> tuple[list[int], Any] | None:
    while nodes[name].op in ("Identity", "ReadVariableOp"):
        name = sources_of(nodes[name])[0]
    if nodes[name].op == "Const":
        value = tf.make_ndarray(nodes[name].attr["value"].tensor)
        return list(np.shape(value)), value
    return (tf.TensorShape(nodes[name].attr["shape"].shape).as_list(), None) if "shape" in nodes[name].attr else None


def find_scores(image: str, nodes: Nodes, settings: set[str]) -> list[str]:
    """The scores of each head. Those that the graph reads answers from hide those that only serve a loss."""
    everyone = _users_in(nodes)
    labels = [name for name, node in nodes.items() if node.op == "Placeholder" and name not in {image, *settings}]
    forward = reachable([image], everyone) - reachable([*labels, *filter(_GRADIENT.search, nodes)], everyone)
    layers = [name for name, node in nodes.items() if name in forward and node.op in _WEIGHTED]
    inner = ancestors((source for layer in layers for source in sources_of(nodes[layer])), nodes)
    heads = [_scores_after(layer, nodes, everyone, forward) for layer in layers if layer not in inner]
    if not heads:
        raise Refusal(f"has no last layer that depends on '{image}' alone, so it is no single-image classifier.")
    main = [head for head in heads if "aux" not in head[0].lower()] or heads
    return list(dict.fromkeys([name for name, is_read in main if is_read] or [name for name, _ in main]))


def _scores_after(layer: str, nodes: Nodes, users: dict[str, list[str]], forward: set[str]) -> tuple[str, bool]:
    """The last layer's result, and whether the graph reads answers from it."""
    onward = {name for name in forward if nodes[name].op not in _ENDS_A_HEAD}
    within = reachable([layer], {name: [user for user in users[name] if user in onward] for name in onward})
    head = [name for name in nodes if name in within and "Summary" not in nodes[name].op]
    readers = [nodes[user] for name in head for user in users[name] if not _GRADIENT.search(user)]
    # Of two softmaxes in a row only the first counts here: the second is a slip, which flattens the probabilities.
    if softmaxes := [reader.name for reader in readers if reader.op == "Softmax"]:
        return softmaxes[0], True
    if chosen := [sources_of(reader)[0] for reader in readers if reader.op in _CHOICES]:
        return chosen[0], True
    # A sigmoid that multiplies is a swish.
    for name in reversed(head):
        if nodes[name].op == "Sigmoid" and not any(nodes[user].op == "Mul" and user in within for user in users[name]):
            return name, True
    if scored := [sources_of(reader)[0] for reader in readers if reader.op in _LOSSES]:
        name = scored[0]
        while nodes[name].op == "Reshape" and nodes[sources_of(nodes[name])[1]].op != "Const":  # The loss's own.
            name = sources_of(nodes[name])[0]
        return name, False
    # A loss that is written out by hand begins where the head meets the labels. A frozen graph just ends.
    met = [name for name in head if any(user not in forward and not _GRADIENT.search(user) for user in users[name])]
    return (met[0], False) if met else (head[-1], True)


def _users_in(nodes: Nodes) -> dict[str, list[str]]:
    users = defaultdict(list)
    for name, node in nodes.items():
        for source in sources_of(node):
            users[source].append(name)
    return users
