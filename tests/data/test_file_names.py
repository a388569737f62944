"""Pictures whose labels are in their names, or nowhere that edgecnn reads."""

import re
from pathlib import Path

import pytest

from data.data_specimens import labels_in, write_pictures
from edgecnn.data import open_data
from edgecnn.data.labels import require_classes
from edgecnn.errors import DataError


def pictures_of(form, labels=("cat", "red_fox")):
    return {form.format(label, number): label for label in labels for number in (1, 20)}


@pytest.mark.parametrize(
    "form", ["{}.{}.jpg", "train/{}_{}.jpg", "images/{} ({}).png", "{}{}.png", "{}.4k{}j.in-7f.jpg"]
)
def test_labels_are_read_from_file_names(tmp_path, form):
    dataset = open_data(write_pictures(tmp_path, *pictures_of(form)))
    assert labels_in(dataset) == {"train": pictures_of(form)}
    assert "from the file names" in dataset.notes[0]


def test_each_split_has_the_labels_in_its_own_names(tmp_path):
    train, test = pictures_of("training/{}.{}.jpg"), {"testing/cat.9.jpg": "cat"}
    assert labels_in(open_data(write_pictures(tmp_path / "a", *train, *test))) == {"train": train, "test": test}
    assert labels_in(open_data(write_pictures(tmp_path / "b", *train, "test1/1.jpg"))) == {"train": train}


def test_trimaps_beside_the_pictures_are_no_class(tmp_path):
    pictures = pictures_of("images/{}_{}.jpg")
    write_pictures(tmp_path, *pictures, *pictures_of("annotations/trimaps/{}_{}.png"))
    assert labels_in(open_data(tmp_path)) == {"train": pictures}


@pytest.mark.parametrize(
    "pictures",
    [
        pictures_of("{}_{}.jpg", ["IMG", "DSC"]),
        pictures_of("{}_{}.jpg", ["DSCN", "holiday"]),
        pictures_of("{}_jpg.rf.a{}f.jpg"),
        pictures_of("Shot 2024-01-05 at {}.{}.12.png", ["10", "11"]),
        pictures_of("{}_{}.jpg", ["cat"]),
        ["cat_1.jpg", "dog_1.jpg", "fox_1.jpg"],
        [*pictures_of("{}_{}.jpg"), "7.jpg"],
    ],
)
def test_names_that_do_not_clearly_hold_labels_give_none(tmp_path, pictures):
    assert open_data(write_pictures(tmp_path, *pictures)).classes == ()


def test_class_folders_come_before_file_names(tmp_path):
    assert open_data(write_pictures(tmp_path, *pictures_of("pets/{}_{}.jpg"))).classes == ("pets",)


@pytest.mark.parametrize(("folder", "listing"), [("train", "train/metadata.jsonl"), ("images", "train.txt")])
def test_refusal_of_another_layout_shows_a_table_that_works(tmp_path, folder, listing):
    write_pictures(tmp_path, *pictures_of(folder + "/{}_{}.png", ["north", "south"]))
    (tmp_path / listing).write_text("the true labels")
    with pytest.raises(DataError) as raised:
        require_classes(open_data(tmp_path), "Training")
    table, header, row = re.search(r"write (\S+) with the header '(.*?)'.* '(.*?)'", str(raised.value)).groups()
    Path(table).write_text(f"{header}\n{row}\n")
    assert labels_in(open_data(tmp_path)) == {"train": {f"{folder}/north_1.png": "cat"}}
