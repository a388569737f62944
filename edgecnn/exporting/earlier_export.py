"""An export without --data goes on from the folder's reference, which synthetic pictures must not replace."""

from dataclasses import replace

from edgecnn.data.labels import name_numbered_classes
from edgecnn.errors import DataError, UsageError
from edgecnn.listener import Listener
from edgecnn.models.request import ModelRequest
from edgecnn.parity.reference import Reference
from edgecnn.parity.reference_file import ReferenceFile
from edgecnn_runtime.card import ModelCard


def request_as_before(request: ModelRequest, kept: ReferenceFile, listener: Listener) -> ModelRequest:
    """With the reference's data, convention and labels. Without data only if the reference holds its pictures."""
    labels = kept.card.labels
    request = replace(request, conventions=request.conventions or (kept.convention,), labels=request.labels or labels)
    try:
        dataset = kept.find_data()
    except DataError as error:
        if kept.holds_pictures:
            return request
        raise DataError(f"Give --data, or another --out. {error}") from error
    listener.note(f"Using {dataset.source}, as the earlier export did.")
    dataset = name_numbered_classes(dataset, labels)
    if request.labels and len(request.labels) == len(labels) and set(request.labels) != set(labels):
        dataset = replace(dataset, classes=tuple(request.labels[number] for number in dataset.class_numbers(labels)))
    return replace(request, dataset=dataset)


def reference_as_it_is(kept: ReferenceFile, card: ModelCard) -> Reference:
    if (kept.card.labels, kept.card.input_shape) != (card.labels, card.input_shape):
        raise UsageError(
            f"{kept.path} has other labels or another size, and its data is gone. Give --data, or another --out."
        )
    return replace(kept.load(), card=card)
