"""Finds and reads the files of a frozen graph or a checkpoint. No op is run to restore anything."""

import glob
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format  # type: ignore[import-untyped]

from edgecnn_converters.loading.refusal import Refusal

_PART = re.compile(r"\.(meta|index|data-\d+-of-\d+)$")
_STEP = re.compile(r"-(\d+)$")


def checkpoint_at(path: Path) -> Path | None:
    """The name that a Saver was given, from that name, any of its files, or their folder."""
    if path.is_dir() or path.name == "checkpoint":
        return _latest_in(path if path.is_dir() else path.parent)
    prefix = path.with_name(_PART.sub("", path.name))
    return prefix if _beside(prefix, ".meta").is_file() or _beside(prefix, ".index").is_file() else None


def _latest_in(folder: Path) -> Path | None:
    files = [*folder.glob("[!.]*.index")] or [*folder.glob("[!.]*.meta")]
    prefixes = sorted((file.with_suffix("") for file in files), key=_step_of)
    if len(runs := sorted({_STEP.sub("", prefix.name) for prefix in prefixes})) > 1:
        raise Refusal(f"holds several checkpoints: {', '.join(runs)}. Name one.")
    return prefixes[-1] if prefixes else None


def checkpoint_files(prefix: Path) -> list[Path]:
    """The graph, then the weights. A Saver may write the graph at one step only."""
    run = _STEP.sub("", prefix.name)
    others = sorted(path for path in prefix.parent.glob("*.meta") if _STEP.sub("", path.stem) == run)
    if not (graphs := [path for path in (_beside(prefix, ".meta"), *others) if path.is_file()]):
        raise Refusal(
            f"is a checkpoint without {prefix.name}.meta, so it has weights and no architecture. "
            "Put that file beside it; or build the model, restore these weights, and save the whole."
        )
    if prefix.is_file():  # Before TensorFlow 0.12, the weights were one file.
        return [graphs[0], prefix]
    shards = sorted(prefix.parent.glob(f"{glob.escape(prefix.name)}.data-*"))
    if not shards or not _beside(prefix, ".index").is_file():
        raise Refusal(f"lacks its weights. Put {prefix.name}.index and {prefix.name}.data-* beside the .meta file.")
    return [graphs[0], _beside(prefix, ".index"), *shards]


def read_meta_graph(path: Path) -> Any:
    return tf.compat.v1.MetaGraphDef.FromString(path.read_bytes()).graph_def


def read_graph(path: Path, opening: bytes) -> Any:
    """The GraphDef in a file that begins so, or None."""
    with suppress(message.DecodeError, text_format.ParseError, UnicodeDecodeError):
        if opening.lstrip().startswith(b"node {"):
            return text_format.Parse(path.read_text("utf-8"), tf.compat.v1.GraphDef())
        # The byte that opens a node.
        graph = tf.compat.v1.GraphDef.FromString(path.read_bytes() if opening.startswith(b"\n") else b"")
        if graph.node and all(node.name and node.op.isidentifier() for node in graph.node):
            return graph
    return None


def read_variables(prefix: Path | None, names: list[str]) -> dict[str, Any]:
    if not names:
        return {}
    if prefix is None:
        raise Refusal(
            f"is a graph that was not frozen: it has no value for its variable '{names[0]}'. "
            "Give the .meta file of its checkpoint."
        )
    reader = tf.compat.v1.train.NewCheckpointReader(str(prefix))
    if lacking := [name for name in names if not reader.has_tensor(name)]:
        raise Refusal(
            f"has no value for the variable '{lacking[0]}' in its checkpoint. "
            "Restore it in TensorFlow, and save it again with a plain tf.compat.v1.train.Saver()."
        )
    return {name: reader.get_tensor(name) for name in names}


def _step_of(prefix: Path) -> float:
    """A checkpoint without a step is the one saved at the end."""
    return float(step[1]) if (step := _STEP.search(prefix.name)) else float("inf")


def _beside(prefix: Path, suffix: str) -> Path:
    return prefix.with_name(prefix.name + suffix)
