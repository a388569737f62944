"""Writing results so that nothing half-written ever has a final name."""

import contextlib
import os
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from edgecnn.errors import OutputError

StrPath = str | os.PathLike[str]

_DRAFT_PREFIX = ".edgecnn-draft-"


def check_writable(folder: Path) -> None:
    """Raise now, rather than after long work, if files cannot be made in `folder`. Leaves nothing behind."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OutputError(f"Cannot write to {folder}: {error.strerror}. Choose another place.") from error


def write_file(path: Path, content: bytes | str) -> None:
    write_files({path: content.encode() if isinstance(content, str) else content})


def write_files(contents: Mapping[Path, bytes], remove: Sequence[Path] = ()) -> None:
    """Nothing is renamed or removed before all is written, so a full disk leaves the earlier set whole."""
    drafts = {path: path.with_name(f"{_DRAFT_PREFIX}{uuid.uuid4().hex}{path.suffix}") for path in contents}
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path].write_bytes(content)
            with drafts[path].open("r+b") as written:
                os.fsync(written)
        try:
            _take_effect(drafts, remove)
        except KeyboardInterrupt:
            # Half of it would leave a mix of two sets.
            _take_effect(drafts, remove)
            raise
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()


def _take_effect(drafts: Mapping[Path, Path], remove: Sequence[Path]) -> None:
    for path in remove:
        path.unlink(missing_ok=True)
    for path, draft in drafts.items():
        if draft.exists():
            draft.replace(path)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder`, and keep other edgecnn commands from writing to it meanwhile."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise OutputError(
            f"Another edgecnn command is writing to {folder}. Wait for it, or give another --out."
        ) from None
    try:
        # Left by a command that was killed.
        for draft in (*folder.glob(f"{_DRAFT_PREFIX}*"), *folder.glob(f"parity/{_DRAFT_PREFIX}*")):
            draft.unlink()
        yield
    finally:
        lock.release()


def check_report_paths(*paths: StrPath | None) -> None:
    """A report may replace an earlier one, but a slip of the hand must not cost a model or its data."""
    for path in (Path(path) for path in paths if path is not None):
        if path.is_dir():
            raise OutputError(f"{path} is a folder. Name a file to write.")
        if path.suffix.lower() in (".csv", ".h5", ".keras", ".npz", ".onnx", ".pb", ".tflite"):
            raise OutputError(
                f"{path} is named like a model or data file, and a report would replace it. Name another."
            )
        check_writable(path.parent)


def append_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", errors="replace") as file:
        file.write(text)
