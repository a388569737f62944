"""Finds the operations in a graph that do more than compute: TensorFlow's graphs can read and write files."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

from edgecnn_converters.loading.graph_defs import node_of
from edgecnn_converters.loading.refusal import ALLOW_CODE_ADVICE, Refusal

_REACHES_OUTSIDE = re.compile(
    r"File|PyFunc|Dataset|Reader|Writer|^Write|Debug(?!GradientIdentity)|Rpc|Print|Save|Restore|Checkpoint|"
    r"ImmutableConst|LoadAndRemap|VocabRemapping|ImportEvent|Abort"
)
_RESTORING = {"Restore", "RestoreV2"}


def screen_saved_model(graph: Any) -> None:
    """Refuse a meta graph in which loading or calling could run such an operation."""
    starts = [tensor.name for signature in graph.signature_def.values() for tensor in signature.outputs.values()]
    starts += [
        name
        for key, names in graph.collection_def.items()
        if "init" in key or "main_op" in key
        for name in names.node_list.value
    ]
    screen_graph(graph.graph_def, starts, graph.object_graph_def.concrete_functions)
    # Every SavedModel restores its own variables, and has a way to save them that nothing here calls.
    screen_graph(graph.graph_def, [graph.saver_def.restore_op_name], allowed=_RESTORING)


def screen_graph(graph: Any, starts: list[str], called: Iterable[str] = (), allowed: Container[str] = ()) -> None:
    """Refuse a graph in which computing these tensors, or calling these functions, could run such an operation."""
    functions = {function.signature.name: function for function in graph.library.function}
    for node in _reached({node.name: node for node in graph.node}, functions, starts, called):
        if node.op not in functions and node.op not in allowed and _REACHES_OUTSIDE.search(node.op):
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
            node = nodes.pop(node_of(names.pop()), None)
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
