"""A labels file: a line for each of a model's outputs, as people type it and spreadsheets save it."""

import csv
import re
from collections.abc import Sequence
from itertools import dropwhile, zip_longest
from pathlib import Path

from edgecnn.data.parts import words_in
from edgecnn.errors import DataError

_MOST_BYTES = 16 << 20
_ADVICE = "Write one label a line, in the order of the model's outputs."
_NAME_WORDS = {"label", "labels", "class", "classes", "classname", "category", "name", "names"}
_HEADER_WORDS = _NAME_WORDS | {"id", "index", "idx", "number", "output", "display"}
# A spreadsheet may write a number as 1.0. In '1.5 V', '1,5 V' and '4:3' the mark belongs to the name.
_INDEX = re.compile(r"(\d{1,9})(?:[.,]0+)?")
_NUMBERED = re.compile(r"(\d{1,9})(?![.,:]\d)([\s:,;.)]+)(\S.*)")
_QUANTITY = re.compile(r"\d+,\d+ ?[^\W\d].*")
# Blank lines, a spreadsheet's empty rows, and the fence around pasted text.
_NO_LABEL = re.compile(r"|[,;]{2,}|```\w*")


def read_labels_file(path: Path) -> list[str]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise DataError(f"{path} is over {_MOST_BYTES >> 20} MB, which is too large for a list of labels.")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}. --labels takes a text file with one label a line.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8, with one label a line.") from error
    if "\0" in text or re.match(r"""\s*[\[{]\s*(["']|\d+:)""", text):
        raise DataError(f"{path} is not a plain list of labels. {_ADVICE}")
    lines = [line.strip() for line in text.split("\n") if not _NO_LABEL.fullmatch(line.strip())]
    rows = [line for line in lines if line not in (",", ";")]  # Labels in a plain list, and empty rows in a table.
    try:
        names = next(filter(None, (_from_table(rows, delimiter, path) for delimiter in "\t;|,")), None)
    except csv.Error as error:
        raise DataError(f"{path}: {error}. {_ADVICE}") from error
    names = names or _from_numbered(rows, path) or _from_numbered(rows[1:], path)
    return names or [_cell_text(line) for line in lines[bool(lines and _heads_names(lines[0])) :]]


def _from_table(lines: list[str], delimiter: str, path: Path) -> list[str] | None:
    """None unless the lines have a header, or a column that numbers them."""
    reader = csv.reader((f"{line} " for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in reader]
    rows = list(dropwhile(lambda row: sum(map(bool, row)) < 2 and not _indices(row[:1]), rows))  # A title.
    columns = [column for column in zip_longest(*rows, fillvalue="") if any(column)]
    if len(rows) < 2 or len(columns) < 2 or all(map(_QUANTITY.fullmatch, lines)):
        return None
    has_header = any(_heads_names(top) or (not _indices([top]) and _indices(cells)) for top, *cells in columns)
    orders = [_indices(column[has_header:]) for column in columns]
    if not has_header and not (any(orders) and len(set(map(len, rows))) == 1):
        return None
    texts = [column for column, order in zip(columns, orders, strict=True) if not order] or columns[1:]
    candidates = [column for column in texts if has_header and _heads_names(column[0])] or texts
    names = list(candidates[0][has_header:])
    if len(candidates) > 1 or not all(names) or (has_header and not all(column[0] for column in texts)):
        raise DataError(f"{path} has no single column with a label in every row. {_ADVICE}")
    return _in_order(next(filter(None, orders), list(range(len(names)))), names, path)


def _from_numbered(lines: list[str], path: Path) -> list[str] | None:
    """'0 cat' and '1. cat' are numbered lines. '1 Peso' and '2 Pesos' are names, and so are '0 stars' and '1 star'."""
    matches = [match for line in lines if (match := _NUMBERED.fullmatch(_cell_text(line)) or _NUMBERED.fullmatch(line))]
    if len(matches) < max(len(lines), 2):
        return None
    numbers, names = [int(match[1]) for match in matches], [_cell_text(match[3]) for match in matches]
    if all(match[2].isspace() and "\t" not in match[2] for match in matches):
        is_quantity = len({name.casefold().removesuffix("s") for name in names}) == 1
        if is_quantity or sorted(numbers) != list(range(len(numbers))):
            return None
    return _in_order(numbers, names, path)


def _in_order(numbers: list[int], names: list[str], path: Path) -> list[str]:
    first = min(*numbers, 1)
    if missing := set(range(first, first + len(numbers))) - set(numbers):
        raise DataError(
            f"{path} numbers its labels, and has no number {min(missing)}. Number them from 0, or not at all."
        )
    return [name for _, name in sorted(zip(numbers, names, strict=True))]


def _indices(cells: Sequence[str]) -> list[int] | None:
    numbers = [int(match[1]) for match in map(_INDEX.fullmatch, cells) if match]
    return numbers if len(numbers) == len(cells) else None


def _heads_names(text: str) -> bool:
    return not re.search(r"\d", text) and words_in(text) <= _HEADER_WORDS and bool(words_in(text) & _NAME_WORDS)


def _cell_text(cell: str) -> str:
    """Without a spreadsheet's quotes, and the separators of its empty columns."""
    text = cell.rstrip(",; \t") or cell
    return text[1:-1].replace('""', '"') if len(text) > 2 and text[0] == text[-1] == '"' else text
