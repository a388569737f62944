"""CSV tables as people and spreadsheets save them."""

import gzip

import pytest

from data.data_specimens import IMAGES, LABELS, assert_is_specimen, error_of
from edgecnn.data import open_data

HEADER = ["label", *(f"pixel{number}" for number in range(16))]
BODY = [[str(label), *map(str, image.ravel())] for label, image in zip(LABELS, IMAGES, strict=True)]
FRACTIONS = [[f"{row[0]}.0", *(f"{int(cell) / 255:.4f}" for cell in row[1:])] for row in BODY]


def text_of(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def write(folder, text, name="data.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


CLEAN = text_of([HEADER, *BODY])
FORMS = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "quoted": text_of([f'"{cell}"' for cell in row] for row in [HEADER, *BODY]),
    "title and empty rows": "Digits, scanned in 2024\n" + "," * 16 + "\n" + CLEAN.replace("\n", "\n\n"),
    "fractions": text_of([HEADER, *FRACTIONS]),
    "decimal commas": text_of(FRACTIONS, ";").replace(".", ","),
    "no header": text_of(BODY),
    "no header, label last": text_of([*row[1:], row[0]] for row in BODY),
    "no header, trailing commas": text_of(BODY).replace("\n", ",\n"),
    "label last": text_of([*row[1:], row[0]] for row in [HEADER, *BODY]),
    "label under another name": CLEAN.replace("label", "Ziffer"),
    "pandas": text_of([["", *map(str, range(17))], *([str(index), *row] for index, row in enumerate(BODY))]),
    "a column of notes": text_of([[*HEADER, "notes"], *([*row, "checked"] for row in BODY)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_table_gives_the_clean_files_data(tmp_path, form):
    assert_is_specimen(open_data(write(tmp_path, FORMS[form])))


GRID = [(row, column) for row in range(1, 5) for column in range(1, 5)]
NAMINGS = {
    "pixel0": HEADER[1:],
    "0": list(map(str, range(16))),
    "1x2": [f"{row}x{column}" for row, column in GRID],
    "x2_y1": [f"x{column}_y{row}" for row, column in GRID],
}


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("label", ["label", "Ziffer"])
@pytest.mark.parametrize("order", [range(17), range(16, -1, -1), [5 * column % 17 - 3 for column in range(17)]])
def test_pixel_columns_are_placed_by_their_names(tmp_path, naming, label, order):
    rows = [[label, *NAMINGS[naming]], *BODY]
    assert_is_specimen(open_data(write(tmp_path, text_of([row[column] for column in order] for row in rows))))


def test_zipped_table_is_read(tmp_path):
    (tmp_path / "data.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_is_specimen(open_data(tmp_path / "data.csv.gz"))


def test_labels_may_be_names(tmp_path):
    rows = [[name, *row[1:]] for name, row in zip(["猫", '"big, dog"', "猫"], BODY, strict=False)]
    dataset = open_data(write(tmp_path, text_of(rows)))
    assert (dataset.classes, dataset.train.labels.tolist()) == (("big, dog", "猫"), [1, 0, 1])


def test_kaggle_folder_leaves_out_its_unlabelled_test_table_and_says_so(tmp_path):
    write(tmp_path, CLEAN, "train.csv")
    write(tmp_path, "ImageId,Label\n1,0\n", "sample_submission.csv")
    unlabelled = open_data(write(tmp_path, text_of(row[1:] for row in [HEADER, *BODY]), "test.csv"))
    dataset = open_data(tmp_path)
    assert_is_specimen(dataset)
    assert dataset.notes == ("The test images have no labels, so they are left out.",)
    assert (unlabelled.classes, unlabelled.held_out.labels, len(unlabelled.held_out)) == ((), None, 6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no table"),
        (text_of([HEADER]), "holds no images"),
        (CLEAN + "1,0,0\n", "line 8: 3 values where the table has 17"),
        (CLEAN + text_of([[*BODY[0], "0"]]), "line 8: 18 values"),
        (CLEAN + text_of([[*BODY[0][:-1], "n/a"]]), "line 8: 'n/a' is not a pixel value"),
        (CLEAN + text_of([["", *BODY[0][1:]]]), "line 8: the label is empty"),
        (CLEAN + text_of([["Total", *BODY[0][1:]]]), "label 'Total' in row 7"),
        (text_of([name, *BODY[0][1:]] for name in ("cat", "Cat")), "both 'Cat' and 'cat'"),
        (CLEAN.replace("pixel0", "pixel3"), "more than one column for the pixel 'pixel3'"),
        (CLEAN.replace("pixel0", "class"), "two label columns"),
        ("1,7,3,9,2\n2,5,8,4,1\n", "first or its last column is the label"),
    ],
)
def test_table_that_could_be_misread_is_refused(tmp_path, text, cause):
    assert cause in error_of(write(tmp_path, text))


def test_table_in_another_encoding_asks_for_utf8(tmp_path):
    (tmp_path / "data.csv").write_text(CLEAN, "utf-16")
    assert "Save it as 'CSV UTF-8'" in error_of(tmp_path / "data.csv")


def test_label_column_chooses_among_columns_beside_the_pixels(tmp_path):
    write(tmp_path, text_of([["class", "digit2", *HEADER[1:]], *(["x", *row] for row in BODY)]), "train.csv")
    write(tmp_path, text_of(row[1:] for row in [HEADER, *BODY]), "test.csv")
    assert_is_specimen(open_data(tmp_path, "digit2"))
    assert "no labels in a column 'digit'" in error_of(tmp_path, "digit")
