"""A recipe is a value: options replace its fields, and the run folder stores the result."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from edgecnn.errors import UsageError
from edgecnn.models.backbones import BACKBONES
from edgecnn_runtime.card import Shape

Optimizer = Literal["adam", "muon", "relative-adam", "rmsprop", "sgd"]
Schedule = Literal["constant", "cosine", "staircase", "triangle"]


@dataclass(frozen=True)
class Recipe:
    name: str
    architecture: str
    """A key of `training.architectures.ARCHITECTURES`."""
    optimizer: Optimizer
    learning_rate: float
    batch_size: int
    epochs: float | None = None
    steps: int | None = None
    schedule: Schedule = "constant"
    least_steps: int = 0
    """The fewest steps to train for, since a few epochs of small data are too short."""
    dropout: float = 0.0
    l2: float = 0.0
    label_smoothing: float = 0.0
    average_weights: bool = False
    augmentation: float = 0.0
    """How strongly training images are warped: 0 not at all, and 1 moderately."""
    flaws: float = 1.0
    """Scales how many of a pretrained net's training pictures get a camera's noise, blur and other flaws."""
    calm_ending: float = 0.0
    """The share of the steps, at the end, in which warps and crops are weaker."""
    mirror: bool | None = False
    """None until it is chosen from the data."""
    strangers: float = 0.0
    """How many made-up pictures of no class join each batch, as a share of its size."""
    width: float = 1.0
    """Multiplies the filters of our own nets."""
    image_size: int | None = None
    """The side of a pretrained net's input. The other nets adapt to the data's."""
    training_scale: float | None = 1.0
    """The side of a training crop, as a share of the input's. Crops enlarge things, which a smaller side undoes.
    None until it is chosen from the data."""
    tuned_blocks: int = 0
    """How many of a pretrained net's last blocks are trained."""
    distillation: float = 0.0
    """The weight in the loss of matching the whole pretrained backbone's features."""
    weights: str | None = None
    """A local copy of a pretrained net's weights."""
    max_size: int | None = None
    max_ram: int | None = None
    """The most bytes that an exported file, and its arena in TFLite Micro, may have."""

    @property
    def is_pretrained(self) -> bool:
        return self.architecture in BACKBONES

    @property
    def has_budget(self) -> bool:
        return bool(self.max_size or self.max_ram)

    @property
    def is_for_micro(self) -> bool:
        return self.name == "micro" or bool(self.max_ram)

    def input_shape(self, of_data: Shape) -> Shape:
        return (self.image_size, self.image_size, of_data[2]) if self.image_size else of_data

    def with_options(self, **options: Any) -> Self:
        """A copy with the options that are not None."""
        given = {name: value for name, value in options.items() if value is not None}
        if "epochs" in given and "steps" in given:
            raise UsageError("Give --epochs or --steps, not both.")
        if "epochs" in given or "steps" in given:
            given = {"epochs": None, "steps": None, "least_steps": 0, **given}
        if "weights" in given:
            if not self.is_pretrained:
                raise UsageError(f"--weights is for the pretrained recipes, and '{self.name}' trains from scratch.")
            given["weights"] = str(Path(given["weights"]).expanduser().resolve())
        for name, value in given.items():
            if name in _RANGES and value is not None:
                low, high = _RANGES[name]
                if not low <= value <= high:
                    raise UsageError(f"--{name.replace('_', '-')} must be between {low:,} and {high:,}, not {value}.")
        return replace(self, **given)

    def steps_for(self, images: int) -> int:
        if self.epochs is None:
            return self.steps or 1
        steps_per_epoch = max(1.0, images / self.batch_size)
        return max(
            math.ceil(self.epochs * steps_per_epoch), min(self.least_steps, round(_MOST_EPOCHS * steps_per_epoch))
        )


# A few hundred images have nothing more to teach after this many passes.
_MOST_EPOCHS = 150

_RANGES: dict[str, tuple[float, float]] = {
    "epochs": (0.001, 1_000_000),
    "steps": (1, 1_000_000_000),
    "batch_size": (1, 65_536),
    "learning_rate": (1e-12, 1e12),
    "dropout": (0, 0.99),
    "l2": (0, 1),
    "augmentation": (0, 3),
    "width": (0.1, 16),
    "max_size": (1, 10**12),
    "max_ram": (1, 10**12),
}
