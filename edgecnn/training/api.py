"""`train`: checks everything that can be checked quickly, then trains into a run folder."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from edgecnn.data import SAMPLE, DataOption, Dataset, open_data, with_label_column
from edgecnn.data.cache import remembering
from edgecnn.data.dataset import LARGEST_SIZE
from edgecnn.data.examples import Examples
from edgecnn.data.labels import require_classes
from edgecnn.data.split_policy import TRAINING, Splits, split_data
from edgecnn.errors import UsageError
from edgecnn.exporting.options import check_choice
from edgecnn.files import StrPath, check_writable, locked
from edgecnn.listener import SILENT, Listener
from edgecnn.models.backbones import BACKBONES
from edgecnn.models.recipe import Recipe
from edgecnn.models.runs import (
    RUNS,
    UNFINISHED_RECORD,
    Run,
    is_run,
    latest_run,
    new_run_folder,
    refuse_to_replace_run,
    timestamp,
)
from edgecnn.models.tensorflow_setup import require_tensorflow
from edgecnn.training.overview import overview
from edgecnn.training.pretrained.findings import Audit
from edgecnn.training.pretrained.survey import Survey
from edgecnn.training.pretrained.weights import prepare_weights
from edgecnn.training.recipes import RECIPES, check_seed, find_recipe
from edgecnn.training.task import Task, holds_photos
from edgecnn_runtime.card import ModelCard, Preprocessing, Shape

if TYPE_CHECKING:
    from edgecnn.training.job import TrainingJob

_FEW_IMAGES_A_CLASS = 100
_LEAST_PRETRAINED_SIDE = 32
# Of a recipe's weights, under a generous budget. Wider nets gain little for their training time.
_MOST_GROWTH = 4.5


@remembering()
def train(
    data: DataOption | None = None,
    recipe: str | None = None,
    out: StrPath | None = None,
    *,
    label_column: str | None = None,
    backbone: str | None = None,
    seed: int | None = None,
    image_size: int | None = None,
    preprocess: Preprocessing | None = None,
    weights: StrPath | None = None,
    max_size: int | None = None,
    max_ram: int | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    dropout: float | None = None,
    l2: float | None = None,
    augmentation: float | None = None,
    mirror: bool | None = None,
    average_weights: bool | None = None,
    eval_every: int | None = None,
    tensorboard: bool = False,
    resume: bool = False,
    force: bool = False,
    listener: Listener = SILENT,
) -> Run:
    """Train `recipe` on `data` (default the MNIST sample), and return the finished run.

    The default recipe is `mobile` for photos, and `edge` for everything else.
    Options such as `epochs` and `learning_rate` replace the recipe's own values.
    With `max_size` or `max_ram`, in bytes, it trains the most accurate net whose int8 file fits.
    With `resume`, whatever is left out is as the interrupted run had it.
    """
    require_tensorflow("Training")
    earlier = run_to_resume(out) if resume else None
    named = earlier.recipe if earlier and recipe in (None, earlier.recipe.name) else recipe and find_recipe(recipe)
    check_seed(seed or 0)
    check_choice("preprocess", preprocess, Preprocessing)
    if eval_every is not None and eval_every < 1:
        raise UsageError(f"--eval-every must be 1 or more, not {eval_every}.")
    folder = earlier.folder if earlier else None if out is None else Path(out)
    check_writable(folder or RUNS)
    if folder and not (earlier or force):
        refuse_to_replace_run(folder)

    data = with_label_column(data, label_column)
    dataset = data if isinstance(data, Dataset) else open_data(data or (earlier.data if earlier else SAMPLE))
    require_classes(dataset, "Training")
    customize = partial(
        Recipe.with_options,
        weights=weights,
        max_size=max_size,
        max_ram=max_ram,
        epochs=epochs,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        dropout=dropout,
        l2=l2,
        augmentation=augmentation,
        mirror=mirror,
        average_weights=average_weights,
    )
    settings = customize(named or RECIPES["mobile" if holds_photos(dataset, image_size) else "edge"])
    run = Run(
        folder=folder or RUNS,
        recipe=_on_backbone(settings, backbone),
        seed=seed if seed is not None else earlier.seed if earlier else 0,
        data=dataset.source,
        data_fingerprint=dataset.fingerprint,
        labels=dataset.classes,
        input_shape=earlier.input_shape
        if earlier and image_size is None
        else _input_shape(dataset, settings, image_size),
        preprocessing=preprocess or (earlier.preprocessing if earlier else None),
        versions={},
        started=earlier.started if earlier else timestamp(),
    )
    if earlier:
        _check_same_run(earlier, run)
    for note in dataset.notes:
        listener.note(note)
    if run.preprocessing == "ink" and run.input_shape[2] != 1:
        raise UsageError(f"--preprocess ink is for grey images, and {dataset.source} is trained on in colour.")
    searches = settings.has_budget and not earlier
    if settings.is_pretrained:
        recipes = [run.recipe, *[customize(RECIPES["micro"])] * (searches and not (named or backbone))]
        for each in recipes:
            prepare_weights(BACKBONES[each.architecture], each.weights, listener)
        if searches:
            task = Task(run.input_shape, len(run.labels), strokes=False)
            recipes = _fitting(run, task, recipes, listener, choose_backbone=not backbone, side=image_size)
        may_grow = settings.name == "mobile" and not (earlier or backbone or searches)
        job = _fine_tuning(run, recipes, dataset, may_grow, image_size, listener)
    else:
        job = _from_scratch(run, dataset, image_size is not None or resume, searches, listener)
    if searches:
        net, (height, width, _) = job.run.recipe, job.run.input_shape
        widened = "" if net.is_pretrained else f" with {net.width:g} times its filters"
        listener.note(f"The most accurate net that fits: {net.architecture}{widened}, at {width}x{height} pixels.")
    folder = folder or new_run_folder(job.run.recipe.name)
    with locked(folder):
        if not (earlier or force):
            # Again, since another command may have finished here meanwhile.
            refuse_to_replace_run(folder)
        return job.complete(folder, resume=resume, eval_every=eval_every, tensorboard=tensorboard, listener=listener)


def _from_scratch(run: Run, dataset: Dataset, resize_arrays: bool, searches: bool, listener: Listener) -> "TrainingJob":
    listener.working(f"Reading {dataset.source}")
    splits = _split(dataset := dataset.grouped(), listener)
    train, validation = (
        Examples(run.labels, part, part.pixels(run.input_shape, run.preprocessing or "resize", adapt=resize_arrays))
        for part in (splits.train, splits.validation)
    )
    # Read now, so that a damaged test picture stops the command before the training and not after it.
    splits.test.pixels(run.input_shape, adapt=resize_arrays)
    if (per_class := len(train) // len(run.labels)) < _FEW_IMAGES_A_CLASS:
        listener.note(
            f"About {per_class} images a class is little to learn from, so expect mistakes on pictures unlike these. "
            "More would help, and for photos so would --recipe mobile, which starts from a pretrained net."
        )
    listener.working("Starting TensorFlow")
    from edgecnn.training.from_scratch import FromScratch
    from edgecnn.training.job import TrainingJob

    if searches:
        run = replace(run, recipe=_fitting(run, Task.of(train), [run.recipe], listener)[0])
    return TrainingJob(FromScratch(run, train, validation), dataset)


def _fitting(
    run: Run,
    task: Task,
    recipes: list[Recipe],
    listener: Listener,
    choose_backbone: bool = True,
    side: int | None = None,
) -> list[Recipe]:
    listener.working("Finding the nets that fit")
    from edgecnn.training.budgets import Search, weights_of

    search = Search(task, ModelCard(run.labels, run.input_shape), _MOST_GROWTH * weights_of(recipes[0], task))
    if not (found := search.fitting(recipes, choose_backbone, side)):
        raise UsageError(search.shortfall())
    return found


def _fine_tuning(
    run: Run, recipes: list[Recipe], dataset: Dataset, may_grow: bool, image_size: int | None, listener: Listener
) -> "TrainingJob":
    survey = Survey.of(dataset, run.recipe.weights, listener)
    splits = _split(survey.dataset, listener)
    if problems := Audit.of(survey).problems:
        listener.note(f"`edgecnn audit` is worth running on this data. It shows {', '.join(problems)}.")
    from edgecnn.training.job import TrainingJob
    from edgecnn.training.pretrained.choice import with_choices
    from edgecnn.training.pretrained.fine_tuning import FineTuning

    chosen = with_choices(replace(run, recipe=recipes[0]), survey, splits.train, recipes[1:], may_grow, listener)
    if chosen.recipe.image_size != run.recipe.image_size:
        chosen = replace(chosen, input_shape=_input_shape(dataset, chosen.recipe, image_size))
    train, validation = (
        survey.read(part, chosen.input_shape, chosen.preprocessing or "resize")
        for part in (splits.train, splits.validation)
    )
    return TrainingJob(FineTuning(chosen, train, validation, survey), survey.dataset)


def _split(dataset: Dataset, listener: Listener) -> Splits:
    splits = split_data(dataset, TRAINING)
    for line in overview(dataset, splits):
        listener.note(line)
    return splits


def _on_backbone(recipe: Recipe, backbone: str | None) -> Recipe:
    if backbone is None:
        return recipe
    if not recipe.is_pretrained:
        raise UsageError(f"--backbone is for the pretrained recipes, and '{recipe.name}' trains from scratch.")
    if backbone not in BACKBONES:
        raise UsageError(f"There is no backbone '{backbone}'. The backbones are: {', '.join(BACKBONES)}.")
    return replace(recipe, architecture=backbone)


def _input_shape(dataset: Dataset, recipe: Recipe, image_size: int | None) -> Shape:
    if recipe.image_size is None:
        return dataset.input_shape(image_size)
    side = recipe.image_size if image_size is None else image_size
    if not _LEAST_PRETRAINED_SIDE <= side <= LARGEST_SIZE:
        raise UsageError(
            f"--image-size must lie between {_LEAST_PRETRAINED_SIDE} and {LARGEST_SIZE} for '{recipe.name}'."
        )
    return side, side, dataset.channels


def run_to_resume(out: StrPath | None) -> Run:
    if out is None:
        return latest_run(finished=False)
    if not Path(out, UNFINISHED_RECORD).is_file():
        finished = f" Its training has finished, so go on with: edgecnn export {out}" * is_run(Path(out))
        raise UsageError(f"{out} holds no unfinished training to resume.{finished}")
    return Run.open(Path(out), finished=False)


def _check_same_run(earlier: Run, run: Run) -> None:
    for field in ("recipe", "seed", "data_fingerprint", "input_shape", "preprocessing"):
        if getattr(earlier, field) != getattr(run, field):
            raise UsageError(
                f"Cannot resume {earlier.folder}: its {field.replace('_', ' ')} differs from this command's. "
                "Leave the other options out, or train without --resume."
            )
