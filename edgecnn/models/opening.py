"""From a request to a model that is ready to answer."""

from dataclasses import replace
from typing import TYPE_CHECKING

from edgecnn.data.split_policy import EXPORTING
from edgecnn.errors import UsageError
from edgecnn.listener import Listener
from edgecnn.models.identify import identify
from edgecnn.models.model import Model
from edgecnn.models.model_files import is_model_file, open_model_file
from edgecnn.models.preprocessing import choose_preprocessing
from edgecnn.models.request import ModelRequest
from edgecnn.models.tensorflow_setup import require_tensorflow
from edgecnn_converters.conventions import CONVENTIONS
from edgecnn_runtime.backends import Provider
from edgecnn_runtime.card import Preprocessing

if TYPE_CHECKING:
    from edgecnn.models.original import Original


def open_model(request: ModelRequest, provider: Provider, listener: Listener) -> Model:
    """An original or a file, whichever the request names."""
    if not is_model_file(request.model):
        return open_original(request, None if request.run else "resize", listener)
    file = open_model_file(request.model, provider, request.data_shape())
    file = file.fed_as(request.convention) if request.convention else file
    return identify(replace(file, labels=file.labels or request.labels or ()), request.dataset, listener)


def open_original(request: ModelRequest, preprocessing: Preprocessing | None, listener: Listener) -> "Original":
    """With no `preprocessing`, it is the run's, or is chosen by measurement."""
    require_tensorflow("Reading a Keras model")
    listener.working("Loading the model")
    from edgecnn.models.original import Original
    from edgecnn_converters.loading import load_model
    from edgecnn_converters.source import find_io_spec

    run, loaded = request.run, load_model(request.model, allow_code=request.allow_code)
    model = Original(
        name=loaded.name,
        io=find_io_spec(loaded, run.input_shape if run else request.data_shape()),
        conventions=(request.convention,) if request.convention else CONVENTIONS,
        labels=request.labels or (),
        preprocessing=preprocessing or (run.preprocessing if run else None),
        # A run may have been trained on its arrays at another --image-size.
        resizes_arrays=request.has_own_data,
        loaded=loaded,
    )
    is_grey = model.io.shape[2] == 1
    if model.preprocessing == "ink" and not is_grey:
        raise UsageError(f"--preprocess ink is for grey models, and {model.name} takes colour.")
    model = identify(model, request.dataset, listener)
    if model.preprocessing is None and is_grey and request.dataset:
        splits = request.splits(model.labels, EXPORTING)
        assert splits
        images, truth = model.read(splits.validation), splits.validation.labels
        return replace(model, preprocessing=choose_preprocessing(request.dataset.source, images, truth, model.predict))
    return replace(model, preprocessing=model.preprocessing or "resize")
