"""From a request to a model that is ready to answer."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from edgecnn.errors import DataError
from edgecnn.listener import Listener
from edgecnn.models.credit import credit_for
from edgecnn.models.identify import identify
from edgecnn.models.model_files import ModelFile, is_model_file, open_model_file
from edgecnn.models.request import ModelRequest
from edgecnn.models.tensorflow_setup import require_tensorflow
from edgecnn_converters.conventions import RAW_PIXELS, conventions_for
from edgecnn_runtime.backends import Provider
from edgecnn_runtime.card import Preprocessing

if TYPE_CHECKING:
    from edgecnn.models.original import Original
    from edgecnn_converters.loading import LoadedModel


def open_model(request: ModelRequest, provider: Provider, listener: Listener) -> "ModelFile | Original":
    """An original or a file, whichever the request names."""
    if not is_model_file(request.model):
        return open_original(request, None, listener)
    file = open_model_file(request.model, provider, request.data_shape())
    if file.card:
        return replace(file, resizes_arrays=file.resizes_arrays or request.has_own_data)
    file = file.fed_as(*request.conventions) if request.conventions else file
    return identify(replace(file, labels=request.labels or ()), request.dataset, listener)


def load_original(request: ModelRequest, listener: Listener) -> "LoadedModel":
    require_tensorflow("Reading a Keras model")
    listener.working("Loading the model")
    from edgecnn_converters.loading import load_model

    return load_model(request.model, allow_code=request.allow_code)


def open_original(
    request: ModelRequest,
    preprocessing: Preprocessing | None,
    listener: Listener,
    loaded: "LoadedModel | None" = None,
    *,
    names_matter: bool = True,
) -> "Original":
    """With no `preprocessing`, it is the run's, or is chosen by measurement."""
    run, loaded = request.run, loaded or load_original(request, listener)
    from edgecnn.models.original import Original
    from edgecnn_converters.source import find_io_spec

    shape = run.input_shape if run else request.data_shape()
    if shape is None and loaded.own_size:
        shape, framing = loaded.own_size
        preprocessing = preprocessing or (None if framing == "resize" else framing)
    io = find_io_spec(loaded, shape)
    model = Original(name=loaded.name, io=io, labels=request.labels or (), preprocessing=preprocessing, loaded=loaded)
    if not run:
        takes_integers = "int" in loaded.input_dtype
        conventions = request.conventions or conventions_for("0..255" if takes_integers else None)
        labels = model.labels or _saved_labels(loaded, io.classes, request, listener)
        return identify(replace(model, conventions=conventions, labels=labels), request.dataset, listener, names_matter)
    model = replace(
        model,
        conventions=(RAW_PIXELS,),
        labels=request.labels or run.labels,
        preprocessing=preprocessing or run.preprocessing,
        unsure_below=run.unsure_below,
        credit=credit_for(run.recipe),
        # It may have been trained on its arrays at another --image-size.
        resizes_arrays=request.has_own_data,
    )
    # A run knows its own habits, so only labels that replace its own need the data's word.
    return identify(model, request.dataset if request.labels else None, listener)


def _saved_labels(loaded: "LoadedModel", classes: int, request: ModelRequest, listener: Listener) -> tuple[str, ...]:
    """Where the data calls the classes otherwise, its names are taken, in the order that is measured."""
    if len(loaded.labels) == len(set(loaded.labels)) == classes:
        with suppress(DataError):
            if request.dataset:
                request.dataset.class_numbers(loaded.labels)
            listener.note(f"Labels, as saved with the model: {', '.join(loaded.labels)}.")
            return loaded.labels
    return ()
