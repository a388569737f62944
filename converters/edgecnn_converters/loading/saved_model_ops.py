"""Finds the operations in a SavedModel that do more than compute: TensorFlow's graphs can read and write files."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from edgecnn_converters.loading.refusal import ALLOW_CODE_ADVICE, Refusal

_REACHES_OUTSIDE = re.compile(
    r"File|PyFunc|Dataset|Reader|Writer|^Write|Debug(?!GradientIdentity)|Rpc|Print|Save|Restore|Checkpoint|"
    r"ImmutableConst|LoadAndRemap|VocabRemapping|ImportEvent|Abort"
)
_RESTORING = {"Restore", "RestoreV2"}


def screen_graph(graph: Any) -> None:
    """Refuse a meta graph in which loading or calling could run such an operation."""
    functions = {function.signature.name: function for function in graph.graph_def.library.function}
    nodes = {node.name: node for node in graph.graph_def.node}
    starts = [tensor.name for signature in graph.signature_def.values() for tensor in signature.outputs.values()]
    starts += [
        name
        for key, names in graph.collection_def.items()
        if "init" in key or "main_op" in key
        for name in names.node_list.value
    ]
    called = _reached(nodes, functions, starts, graph.object_graph_def.concrete_functions)
    # Every SavedModel restores its own variables, and has a way to save them that nothing here calls.
    restoring = _reached(nodes, functions, [graph.saver_def.restore_op_name], [])
    for node in (*called, *(node for node in restoring if node.op not in _RESTORING)):
        if node.op not in functions and _REACHES_OUTSIDE.search(node.op):
            raise Refusal(
                f"has a {node.op} operation, '{node.name}', which can touch files or run Python. {ALLOW_CODE_ADVICE}"
            )


def _reached(
    nodes: dict[str, Any], functions: dict[str, Any], starts: list[str], called: Iterable[str]
) -> Iterator[Any]:
    """The nodes that these tensors depend on, and all those of the functions that are called on the way."""
    names, pending_functions = list(starts), list(called)
    nodes, functions = dict(nodes), dict(functions)
    while names or pending_functions:
        if names:
            node = nodes.pop(names.pop().lstrip("^").partition(":")[0], None)
            found = [] if node is None else [node]
            names += [name for node in found for name in node.input]
        else:
            function = functions.pop(pending_functions.pop(), None)
            found = [] if function is None else function.node_def
        for node in found:
            yield node
            pending_functions += [
                node.op,
                *(f.name for value in node.attr.values() for f in (value.func, *value.list.func)),
            ]
