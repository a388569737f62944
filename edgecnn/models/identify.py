"""Works out, from labelled pictures, what a model's author did: input convention, label order and preprocessing."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from edgecnn.data import Dataset, Split
from edgecnn.data.labels import likely_orders
from edgecnn.errors import DataError, UsageError
from edgecnn.listener import Listener
from edgecnn.models.convention_search import Trial, race
from edgecnn.models.label_order import Order
from edgecnn.models.model import Model
from edgecnn.models.preprocessing import choose_preprocessing
from edgecnn_converters.conventions import CONVENTIONS, InputConvention

AnyModel = TypeVar("AnyModel", bound=Model)

_SCALE_ADVICE = "Give --scale: 0..1, 0..255, -1..1, caffe, torch, l2, or MEAN/DEVIATION"
# Pictures that a model reads this much better through `ink` are photos of what it was trained on.
_INK_GAIN = 0.2


def identify(model: AnyModel, dataset: Dataset | None, listener: Listener, names_matter: bool = True) -> AnyModel:
    """The model with nothing left open. It raises rather than guess.

    Unless `names_matter`, as in comparing two models' outputs, the usual label order stands until it is spoken against.
    """
    model = _checked(model)
    # Training pictures where there are any: test data is kept for the verdict.
    pictures = dataset and (dataset.train or dataset.held_out)
    if dataset and pictures and dataset.classes:
        model = _measured(model, dataset, pictures, listener, names_matter)
    else:
        model = _assumed(model)
    if model.preprocessing is None and dataset and pictures:
        preprocessing = choose_preprocessing(model, dataset.renumber(pictures, model.labels), listener)
        return replace(model, preprocessing=preprocessing)
    return replace(model, preprocessing=model.preprocessing or "resize")


def near_chance_error(name: str, accuracy: float, data: str) -> DataError:
    return DataError(
        f"{name} scores {accuracy:.1%} on {data}, which is near chance, so nothing can be proven with it. "
        "Check that this is the model's own kind of data, and check --scale, --channels and --labels."
    )


def _checked(model: AnyModel) -> AnyModel:
    name, shape = model.name, model.io.shape
    if model.labels and len(model.labels) != model.io.classes:
        raise UsageError(f"{name} tells {model.io.classes} classes apart, and --labels names {len(model.labels)}.")
    if model.preprocessing == "ink" and shape[2] != 1:
        raise UsageError(f"--preprocess ink is for grey models, and {name} takes colour.")
    if not (conventions := tuple(convention for convention in model.conventions if convention.suits(shape))):
        raise UsageError(f"{name} takes grey pictures, and --scale or --channels is for three channels.")
    return replace(model, conventions=conventions)


def _assumed(model: AnyModel) -> AnyModel:
    """Without labelled pictures, --scale is taken in its usual channel order."""
    if len({convention.scale for convention in model.conventions}) > 1:
        scales = ", ".join(dict.fromkeys(convention.scale for convention in model.conventions))
        raise UsageError(
            f"Without labelled --data, the input scaling of {model.name} cannot be measured. "
            f"Give --scale: one of {scales}; or MEAN/DEVIATION."
        )
    labels = model.labels or tuple(map(str, range(model.io.classes)))
    return replace(model, conventions=model.conventions[:1], labels=labels)


def _measured(model: AnyModel, dataset: Dataset, pictures: Split, listener: Listener, names_matter: bool) -> AnyModel:
    listener.working("Finding the model's input scaling")
    classes, outputs = dataset.classes, model.io.classes
    namings = [model.labels] if model.labels else likely_orders(classes, outputs)
    if not namings:
        raise DataError(
            f"{model.name} tells {outputs} classes apart, and {dataset.source} has {len(classes)}. "
            "Name the model's classes with --labels."
        )
    expected = [dataset.class_numbers(labels) for labels in namings]
    candidates = replace(model, conventions=_candidates(model, dataset, pictures))
    trials = race(candidates, pictures, len(classes), expected)
    if model.preprocessing is None and model.io.shape[2] == 1 and trials[0].accuracy < 1 - _INK_GAIN:
        inked = race(replace(candidates, preprocessing="ink"), pictures, len(classes), expected)
        if inked[0].accuracy > trials[0].accuracy + _INK_GAIN:
            listener.note("Preprocessing: ink, without which the model cannot read these pictures.")
            model, trials = replace(model, preprocessing="ink"), inked

    best = trials[0]
    if best.near_chance:
        raise near_chance_error(model.name, best.accuracy, dataset.source)
    convention = _convention_of(model, trials)
    labels = _labels_of(model, best, namings, expected, names_matter)
    if len(candidates.conventions) > 1:
        channels = ", RGB" if model.io.shape[2] == 3 and not convention.bgr else ""
        listener.note(f"Input scaling: {convention}{channels}, measured on {len(best.correct):,} pictures.")
    if not model.labels:
        how = "taken in the usual order, but not confirmed by" if best.labels.evidence == "weak" else "confirmed by"
        listener.note(f"Outputs, {how} the data: {_mapping(labels)}.")
    return replace(model, conventions=(convention,), labels=labels)


def _candidates(model: Model, dataset: Dataset, pictures: Split) -> tuple[InputConvention, ...]:
    conventions = model.conventions
    if set(conventions) >= set(filter(lambda usual: usual.suits(model.io.shape), CONVENTIONS)):
        # This data's own statistics: they are no answer, since the author's are unknown, but they show a wrong one.
        images = model.read(pictures.balanced_sample(64))
        mean, deviation = (tuple(figure(images, axis=(0, 1, 2)).tolist()) for figure in (np.mean, np.std))
        conventions += (InputConvention(mean, deviation),) if min(deviation) > 0 else ()
    if dataset.stored_transposed and model.io.shape[0] == model.io.shape[1]:
        conventions += tuple(replace(convention, transposed=True) for convention in conventions)
    return conventions


def _convention_of(model: Model, trials: list[Trial]) -> InputConvention:
    usual = [trial for trial in trials if replace(trial.convention, transposed=False) in model.conventions]
    if not usual:
        raise UsageError(
            f"{model.name} seems to take standardized pixels: no usual scaling does as well as this data's mean and "
            f"deviation. Give those of its training as --scale MEAN/DEVIATION, "
            f"or try --scale {trials[0].convention.scale}."
        )
    best, *rivals = usual
    if rivals := [rival for rival in rivals if not rival.answers_like(best)]:
        scores = " and ".join(f"{trial.accuracy:.0%} with {trial.convention}" for trial in (best, *rivals[:3]))
        differ_in_scale = any(rival.convention.scale != best.convention.scale for rival in rivals)
        raise UsageError(
            f"The input scaling of {model.name} is unclear: on {len(best.correct):,} pictures it scores {scores}, "
            f"and their answers differ. {_SCALE_ADVICE if differ_in_scale else 'Give --channels: rgb or bgr'}."
        )
    return best.convention


def _labels_of(
    model: Model, trial: Trial, namings: list[tuple[str, ...]], expected: list[Order], names_matter: bool
) -> tuple[str, ...]:
    found = trial.labels
    in_doubt = found.evidence == "unclear" or (found.evidence == "weak" and names_matter)
    if found.expected is not None and (model.labels or not in_doubt):
        return namings[found.expected]
    # Outputs that the data has no class for keep their order among the places that are left.
    placed = {int(output): namings[0][usual] for output, usual in zip(found.likeliest, expected[0], strict=True)}
    others = (label for label in namings[0] if label not in placed.values())
    labels = tuple(placed[output] if output in placed else next(others) for output in range(model.io.classes))
    if model.labels:
        raise DataError(
            f"The data contradicts the order of the labels given for {model.name}. The order that fits is: "
            f"{_mapping(labels)}. Correct --labels, or leave it out."
        )
    if in_doubt or len(placed) < len(labels):
        raise DataError(
            f"The pictures do not show clearly which output of {model.name} is which class. The likeliest order is: "
            f"{_mapping(labels)}. Give the true one as --labels, or more pictures of each class."
        )
    return labels


def _mapping(labels: tuple[str, ...]) -> str:
    return ", ".join(f"{number} = {label}" for number, label in enumerate(labels))
