"""Folds a reversal of the channels, as from RGB to BGR, into the weights of the convolution after it."""

import numpy as np

from edgecnn_converters.graph.ir import Graph, Node, constant
from edgecnn_converters.graph.rewrites.affine import affine, coefficients


def fold_channel_flips(graph: Graph) -> None:
    """Needs affines. Leaves an idle affine where the reversal was."""
    users = graph.users()
    for node in graph.nodes():
        axes = node.inputs[1].value if node.op == "ReverseV2" else None
        if axes is None or (axes % len(node.shape)).tolist() != [len(node.shape) - 1] or not _folds(node, users):
            continue
        _flip_users(node, users)
        node.become(affine(node.inputs[0], 1.0, 0.0))


def _folds(node: Node, users: dict[Node, list[Node]]) -> bool:
    def absorbs(user: Node) -> bool:
        if user.op == "Conv2D":
            return user.kernel is not None and user.kernel.shape[2] == node.shape[-1]
        return user.op in ("Affine", "Pad") and user.shape[-1] == node.shape[-1] and _folds(user, users)

    return bool(users[node]) and all(map(absorbs, users[node]))


def _flip_users(node: Node, users: dict[Node, list[Node]]) -> None:
    for user in users[node]:
        if user.op == "Conv2D":
            user.inputs[1] = constant(np.asarray(user.kernel)[:, :, ::-1].copy())
            continue
        if user.op == "Affine":
            scale, offset = coefficients(user)
            user.become(affine(user.inputs[0], scale[::-1], offset[::-1]))
        _flip_users(user, users)
