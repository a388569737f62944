"""`edgecnn predict`: labels for pictures, streamed as a table, JSON lines or CSV."""

import csv
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgecnn.cli import options
from edgecnn.cli.terminal import BAD_INPUT, JsonOption, VerboseOption, command, messages, print_json, printable
from edgecnn_runtime.errors import EdgecnnError, PictureError
from edgecnn_runtime.parallel import default_workers, is_large_file, map_in_order

if TYPE_CHECKING:
    from PIL.Image import Image

    from edgecnn_runtime import Classifier, Prediction

Row = dict[str, Any]

_SHADES = " .:-=+*#%@"
_WIDEST_SKETCH = 64
_UNREADABLE_SUFFIX = re.compile(r"\.(jxl|jp2|j2k|dcm|dng|cr[23]|nef|arw|raf|orf|rw2|exr|hdr|fits|tga|pcx|psd|ico|svg)")


FileArgument = Annotated[Path, typer.Argument(help="An exported .onnx or .tflite file.")]
ThreadsOption = Annotated[int, typer.Option(min=1, max=256, help="Threads for each call of the model.")]


def predict(
    file: FileArgument,
    pictures: Annotated[list[Path], typer.Argument(help="Picture files, or folders to search for them.")],
    top_k: Annotated[int, options.for_output(min=1, help="How many labels to give for each picture.")] = 1,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, options.for_output("--csv", help="Print CSV.")] = False,
    show: Annotated[bool, options.for_output("--show", help="Sketch what the model saw.")] = False,
    save_input: Annotated[Path | None, options.for_output(help="A folder to save what the model saw in.")] = None,
    provider: options.Provider = "cpu",
    threads: ThreadsOption = 1,
    verbose: VerboseOption = False,
) -> None:
    """Label pictures with an exported model."""
    with command(verbose):
        from edgecnn_runtime import Classifier

        if as_json and as_csv:
            raise EdgecnnError("--json and --csv are two forms of the same output. Give one of them.")
        classifier = Classifier(file, provider, threads)
        if provider == "auto":
            messages.print(f"Running on {classifier.provider}.")
        if save_input:
            save_input.mkdir(parents=True, exist_ok=True)
        labels = classifier.card.labels
        top_k = min(top_k, len(labels))
        write = print_json if as_json else _Csv(top_k).write if as_csv else _Table(labels).write

        failed = False
        answers = map_in_order(
            lambda item: _answer(classifier, *item),
            _expand(pictures),
            default_workers(),
            lambda item: is_large_file(item[0]),
        )
        for number, (path, answer) in enumerate(answers, 1):
            write(_row(path, answer, top_k))
            if isinstance(answer, PictureError):
                failed = True
                continue
            if show:
                (messages.print if as_json or as_csv else print)(_sketch(answer.model_image()))
            if save_input:
                # Numbered, since pictures from different folders may share a name.
                answer.model_image().save(save_input / f"{number:05d}-{path.stem[:50]}.png")
        if failed:
            raise typer.Exit(BAD_INPUT)


def _expand(paths: list[Path]) -> Iterator[tuple[Path, PictureError | None]]:
    """Each picture, or a file or folder with what is wrong with it."""
    from edgecnn_runtime.pictures import find_pictures

    for path in paths:
        found = False
        others: list[Path] = []
        try:
            for picture in find_pictures(path, others) if path.is_dir() else [path]:
                found = True
                yield picture, None
        except OSError as error:
            yield path, PictureError(f"{error.filename}: {error.strerror}. The rest of {path} was left out.")
        else:
            if not found:
                yield path, PictureError(f"{path} holds no pictures. Give a folder with PNG or JPEG files, say.")
        for other in filter(_is_unreadable_picture, others):
            yield other, PictureError(f"{other} is in a format that edgecnn does not read. Save it as PNG or JPEG.")
        if rest := [str(other) for other in others if not _is_unreadable_picture(other)]:
            from edgecnn.data.parts import left_out

            messages.print(*left_out("are hidden, or not named as pictures", rest))


def _is_unreadable_picture(path: Path) -> bool:
    return _UNREADABLE_SUFFIX.fullmatch(path.suffix.lower()) is not None


def _answer(
    classifier: "Classifier", path: Path, fault: PictureError | None
) -> "tuple[Path, Prediction | PictureError]":
    try:
        return path, fault or classifier.predict(path)
    except PictureError as error:
        return path, error


def _row(path: Path, answer: "Prediction | PictureError", top_k: int) -> Row:
    if isinstance(answer, PictureError):
        return {"input": str(path), "error": str(answer)}
    row: Row = {"input": str(path), "label": answer.label, "confidence": answer.confidence, "unsure": answer.unsure}
    if top_k > 1:
        row["top"] = [{"label": label, "confidence": confidence} for label, confidence in answer.top(top_k)]
    return row


def _ranked(row: Row) -> list[Row]:
    return [] if row.get("label") is None else row.get("top", [row])


class _Table:
    def __init__(self, labels: tuple[str, ...]) -> None:
        self._width = max(len(printable(label)) for label in (*labels, "(blank)"))

    def write(self, row: Row) -> None:
        if "error" in row:
            messages.print(f"Error: {printable(row['error'])}", style="red")
            return
        cells = [f"{printable(entry['label']):<{self._width}} {entry['confidence']:6.1%}" for entry in _ranked(row)]
        doubt = ["(unsure)"] if cells and row["unsure"] else []
        print(*cells or ["(blank)".ljust(self._width + 7)], printable(row["input"]), *doubt, sep="   ", flush=True)


class _Csv:
    def __init__(self, top_k: int) -> None:
        ranks = ["", *(f"_{rank}" for rank in range(2, top_k + 1))]
        self._columns = [name + rank for rank in ranks for name in ("label", "confidence")]
        self._writer = csv.writer(sys.stdout, lineterminator="\n")
        self._writer.writerow(["input", *self._columns, "error", "unsure"])

    def write(self, row: Row) -> None:
        cells = [cell for entry in _ranked(row) for cell in (_inert(entry["label"]), f"{entry['confidence']:.6f}")]
        cells += [""] * (len(self._columns) - len(cells))
        unsure = str(row.get("unsure", "")).lower()
        self._writer.writerow([_inert(row["input"]), *cells, _inert(row.get("error", "")), unsure])
        sys.stdout.flush()


def _inert(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return ("'" if text.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(text)


def _sketch(image: "Image") -> str:
    width = min(image.width, _WIDEST_SKETCH)
    height = max(1, image.height * width // image.width // 2)  # A character is twice as tall as it is wide.
    shades = "".join(
        _SHADES[level * len(_SHADES) // 256] for level in image.convert("L").resize((width, height)).tobytes()
    )
    return "\n".join(f"|{shades[start : start + width]}|" for start in range(0, len(shades), width))
