"""How a long job tells what it is doing. The library never prints: the CLI passes a listener that does."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LayerSummary:
    name: str
    output_shape: tuple[int, ...]
    parameters: int


@dataclass(frozen=True)
class Evaluation:
    step: int
    seconds: float
    loss: float
    """The mean training loss since the evaluation before."""
    validation_accuracy: float


class Listener:
    """Receives progress and messages. Each method does nothing until a subclass overrides it."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def working(self, text: str) -> None:
        """What is being waited for now."""

    def training_started(self, layers: list[LayerSummary], step: int, steps: int) -> None: ...

    def stepped(self, step: int, loss: float) -> None: ...

    def evaluated(self, evaluation: Evaluation) -> None: ...


SILENT = Listener()
