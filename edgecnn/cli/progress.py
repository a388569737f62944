"""Shows a long job on standard error: live in a terminal, as plain lines in a log."""

import contextlib
import gc
from collections.abc import Iterator
from time import monotonic

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeRemainingColumn

from edgecnn.cli.terminal import command, messages, print_table, printable
from edgecnn.listener import Evaluation, LayerSummary, Listener
from edgecnn_converters.progress import observed_by

_SECONDS_BETWEEN_LINES = 5.0


class _Display(Listener):
    def __init__(self, progress: Progress, verbose: bool) -> None:
        self._verbose = verbose
        self._progress, self._task = progress, progress.add_task("", total=None, figures="", visible=False)
        self._notes: set[str] = set()
        self._steps, self._validation, self._loss = 0, "", 0.0
        self._step, self._loop_started, self._last_line = "", 0.0, monotonic()

    def note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.add(text)
            messages.print(text)

    def working(self, text: str) -> None:
        self._step, self._steps = text, 0
        self._restart(text, None, 0)

    def advanced(self, text: str | None, done: int, total: int) -> None:
        """A long loop inside the step at hand. Training has its own display."""
        if self._steps or not (self._step or text):
            return
        title, now = ": ".join(filter(None, (self._step, text))), monotonic()
        if not done:
            self._loop_started = now
            self._restart(title, total, 0)
            return
        self._progress.update(self._task, completed=done)
        waited = now - self._loop_started
        if not messages.is_terminal and now - self._last_line >= _SECONDS_BETWEEN_LINES and waited >= 1:
            self._last_line = now
            messages.print(f"{title}: {done / total:.0%}, {waited * (total / done - 1):.0f} s left")

    def training_started(self, layers: list[LayerSummary], step: int, steps: int) -> None:
        rows = [(layer.name, " x ".join(map(str, layer.output_shape)), f"{layer.parameters:,}") for layer in layers]
        if self._verbose:
            print_table([("Layer", "Output", "Parameters"), *rows], messages, text_columns=2)
        messages.print(f"Training a net of {sum(layer.parameters for layer in layers):,} parameters.")
        if step:
            messages.print(f"Resuming after step {step:,}.")
        self._steps = steps
        self._restart("Training", steps, step)

    def stepped(self, step: int, loss: float) -> None:
        self._loss += 0.1 * (loss - self._loss) if self._loss else loss
        self._progress.update(self._task, completed=step, figures=f"loss {self._loss:.3f}{self._validation}")

    def evaluated(self, evaluation: Evaluation) -> None:
        self._validation = f"  validation {evaluation.validation_accuracy:.2%}"
        if not messages.is_terminal:
            left = evaluation.seconds * (self._steps / evaluation.step - 1)
            figures = f"loss {evaluation.loss:.3f}{self._validation}  {left:.0f} s left"
            messages.print(f"Step {evaluation.step:,} of {self._steps:,}: {figures}")

    def _restart(self, text: str, total: int | None, completed: int) -> None:
        self._progress.remove_task(self._task)
        self._task = self._progress.add_task(printable(text), total=total, completed=completed, figures="")


@contextlib.contextmanager
def long_command(verbose: bool) -> Iterator[Listener]:
    # Importing TensorFlow makes a million objects, which the collector would otherwise walk again and again.
    gc.set_threshold(20_000)
    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TextColumn("{task.fields[figures]}"),
        TimeRemainingColumn(compact=True),
    )
    with (
        command(verbose),
        Progress(
            *columns,
            console=messages,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not messages.is_terminal,
        ) as progress,
    ):
        display = _Display(progress, verbose)
        with observed_by(display.advanced):
            yield display
