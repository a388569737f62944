"""Pictures whose labels are in a table, as on Kaggle."""

import pytest

from data.data_specimens import error_of, labels_in, write_pictures
from edgecnn.data import open_data

PICTURES = ("train/1.png", "train/2.png", "train/3.png")
CLEAN = "filename,label\n1.png,cat\n2.png,dog\n3.png,cat\n"
EXPECTED = {"train": {"train/1.png": "cat", "train/2.png": "dog", "train/3.png": "cat"}}


def write(folder, pictures, **tables):
    write_pictures(folder, *(pictures.split() if isinstance(pictures, str) else pictures))
    for name, text in tables.items():
        path = folder / f"{name.replace('__', '/')}.csv"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
    return folder


FORMS = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n").replace(",", ";"),
    "no header": CLEAN.partition("\n")[2],
    "no header, ids": "1,cat\n2,dog\n3,cat\n",
    "title": "Pets\n\n" + CLEAN,
    "ids": "id,breed\n1,cat\n2,dog\n3,cat\n",
    "ids as pandas saves floats": "id,label\n1.0,cat\n2.0,dog\n3.0,cat\n",
    "paths": "path,class\ntrain/1.png,cat\n./train/2.png,dog\ntrain\\3.PNG,cat\n",
    "another machine's paths": "a,b\nC:\\me\\train\\1.png,cat\n/kaggle/train/2.png,dog\n../input/train/3.png,cat\n",
    "label first, other names, other order": "Tier,Datei\ndog,2.png\ncat,3.png\ncat,1.png\n",
    "pandas index that also names pictures": ",id,label\n1,2,dog\n2,3,cat\n3,1,cat\n",
    "row numbers that fit the pictures": "id,path,label\n1,2.png,dog\n2,3.png,cat\n3,1.png,cat\n",
    "row numbers beside ids": "id,image_id,label\n1,2,dog\n2,3,cat\n3,1,cat\n",
    "pandas' bare array": "0,1\n" + CLEAN.partition("\n")[2],
    "one-hot": "image_id,cat,dog,Unlabeled\n1,1,0,0\n2,0,1,0\n3,1.0,0.0,0\n",
    "one-hot words": "file,cat,dog\n1.png,True,False\n2.png,False,True\n3.png,True,False\n",
    "number and name": "file,class_id,class_name\n1.png,0,cat\n2.png,1,dog\n3.png,0,cat\n",
    "more columns": 'width,dx,age,image,notes\n4,cat,1,1.png,"a, b, c, d, e, f, g, h"\n4,dog,1,2.png,\n4,cat,1,3.png\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_table_in_any_usual_form_gives_the_clean_ones_data(tmp_path, form):
    clean = open_data(write(tmp_path / "clean", PICTURES, train=CLEAN))
    dataset = open_data(write(tmp_path / "form", PICTURES, train=FORMS[form]))
    assert (labels_in(dataset), dataset.notes, dataset.fingerprint) == (EXPECTED, (), clean.fingerprint)


@pytest.mark.parametrize("name", ["labels", "trainLabels", "Training_set", "pets", "train___classes", "meta__train"])
def test_table_is_found_under_usual_names_or_given_itself(tmp_path, name):
    write(tmp_path, PICTURES, **{name: CLEAN})
    assert labels_in(open_data(tmp_path)) == EXPECTED
    if "__" not in name:
        assert labels_in(open_data(tmp_path / f"{name}.csv")) == EXPECTED


def test_one_hot_table_as_wide_as_a_picture_is_no_table_of_pixels(tmp_path):
    rows = [["id", *(f"c{n}" for n in range(64))], *([str(i), *("01"[n == i] for n in range(64))] for i in (1, 2))]
    write(tmp_path, "1.png 2.png", train="\n".join(map(",".join, rows)))
    assert labels_in(open_data(tmp_path)) == {"train": {"1.png": "c1", "2.png": "c2"}}


TWO_SPLITS = {"train": {"train/1.png": "a", "train/2.png": "b"}, "test": {"test/1.png": "b"}}
TRAIN, TEST = "id,label\n1,a\n2,b\n", "id,label\n1,b\n"


@pytest.mark.parametrize(
    "tables",
    [
        {"train": TRAIN, "test": TEST, "sample_submission": "id,label\n1,a\n"},
        {"labels": TRAIN, "test_labels": TEST, "test": "id\n1\n", "classes": "id,name\n1,x\n2,y\n"},
        {"train__metadata": TRAIN, "test__metadata": TEST},
        {"labels": "file,label\ntrain/1.png,a\ntrain/2.png,b\ntest/1.png,b\n"},
    ],
)
def test_splits_that_number_their_pictures_alike_each_get_their_own(tmp_path, tables):
    assert labels_in(open_data(write(tmp_path, "train/1.png train/2.png test/1.png", **tables))) == TWO_SPLITS


def test_column_of_splits_is_followed_through_a_wrapping_folder(tmp_path):
    write(tmp_path / "zip", "i/1.png i/2.png", data="file,set,kind\n1.png,train,a\n2.png,valid,a\n")
    assert labels_in(open_data(tmp_path)) == {"train": {"zip/i/1.png": "a"}, "validation": {"zip/i/2.png": "a"}}


@pytest.mark.parametrize(
    ("name", "label"), [("sample_submission", "cat"), ("SampleSubmission", "cat"), ("test", "cat"), ("test", "")]
)
def test_placeholders_for_the_test_pictures_are_no_labels(tmp_path, name, label):
    tests = [f"test/{number}.png" for number in range(10)]
    table = "filename,label\n" + "".join(f"{number}.png,{label}\n" for number in range(10))
    dataset = open_data(write(tmp_path, [*PICTURES, *tests], train=CLEAN, **{name: table}))
    assert labels_in(dataset) == EXPECTED
    assert "test" in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("name", "table"), [("sample_submission", CLEAN), ("out", "input,label,confidence\n1.png,cat,0.9\n2.png,dog,0.8\n")]
)
def test_answers_are_never_taken_as_labels(tmp_path, name, table):
    assert open_data(write(tmp_path, PICTURES[:2], **{name: table}) / "train").classes == ()
    assert "cat" not in open_data(tmp_path).classes
    assert "not true labels" in error_of(tmp_path / f"{name}.csv")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (CLEAN + "4.png,dog\n", "line 5: there is no picture '4.png'"),
        (CLEAN + "9.png,dog\n", "(1 of the 4 listed are missing)"),
        ("id,label\nx,cat\ny,dog\n", "(2 of the 2 listed are missing)"),
        (CLEAN + "../1.png,dog\n", "line 5: '../1.png' lies outside"),
        (CLEAN + "/elsewhere/1.png,dog\n", "lies outside"),
        (CLEAN + "1.png,dog\n", "train/1.png is 'dog' here, and 'cat' in"),
        (CLEAN.replace("dog", ""), "line 3: the picture has no label"),
        (CLEAN.replace("dog", "N/A"), "line 3: the picture has no label"),
        (CLEAN + ",dog\n", "line 5: the file's name is empty"),
        (CLEAN.replace("dog", "big, dog"), "line 3: 3 values where the table has 2"),
        ("file,cat,dog\n1.png,1,0\n2.png,1,1\n", "line 3: the picture is marked as both 'cat' and 'dog'"),
        ("file,cat,dog\n" + "1.png,1,0\n" * 9 + "2.png,n/a,1\n", "line 11: 'cat' is 'n/a'"),
        ("file,fur,age\n1.png,a,1\n2.png,a,2\n3.png,b,2\n", "whether 'fur' or 'age' holds the labels"),
        ("file,label,split\n1.png,a,train\n1.png,a,test\n", "Keep it in one split"),
        ("id,path,label\n1,/drive/photos/2.png,a\n2,/drive/photos/1.png,b\n", "line 2: '/drive/photos/2.png' lies"),
        ("id,image,label\n1,c4ca-2.png,a\n2,d3d9-1.png,b\n", "line 2: there is no picture 'c4ca-2.png'"),
        ("nr,shot,label\n1,2,a\n2,3,b\n3,1,a\n", "whether 'nr' or 'shot' names the pictures"),
        ("left,right,label\n1.png,2.png,a\n2.png,3.png,b\n", "whether 'left' or 'right' names the pictures"),
        ("file,pet,label_source\n1.png,a,x\n2.png,a,y\n3.png,b,y\n", "Name the column with --label-column"),
        ("file,label,split\n1.png,a,train\n2.png,b,\n3.png,a,test\n", "line 3: the column 'split' seems"),
        ("file,label,part\n1.png,a,train\n2.png,b,holdout\n3.png,a,holdout\n", "'holdout' is not one"),
        ("file,label,set\n1.png,a,train\n2.png,b,train\n3.png,a,eval\n", "line 4: the column 'set' seems"),
        ("file,label,split\n1.png,a,0\n2.png,b,0\n3.png,a,2\n", "'0' is not one"),
        ("file,label,is_valid\n1.png,a,False\n2.png,b,True\n", "the column 'is_valid' seems"),
        ("file,label,test\n1.png,a,0\n2.png,b,1\n", "the column 'test' seems"),
        ("file,label,old,new\n1.png,a,train,test\n2.png,b,test,train\n", "splits in both 'old' and 'new'"),
        (CLEAN.replace("dog", "Cat"), "both 'Cat' and 'cat'"),
    ],
)
def test_table_that_could_be_misread_is_refused(tmp_path, table, cause):
    write(tmp_path, [*PICTURES, "test/1.png", "test/9.png"], train=table)
    assert cause in error_of(tmp_path)
    assert cause in error_of(tmp_path / "train.csv")


def test_id_that_fits_two_pictures_and_two_rival_tables_are_refused(tmp_path):
    assert "'1' could be 1.jpg or 1.png" in error_of(write(tmp_path, "1.png 1.jpg 2.png", train=TRAIN))
    assert "both train.csv and train_v2.csv" in error_of(write(tmp_path, "", train_v2=TRAIN))


@pytest.mark.parametrize("table", ["", "filename,label\n", "filename\n1.png\n"])
def test_training_table_without_labels_is_named_as_the_cause(tmp_path, table):
    assert "train.csv has no labels" in error_of(write(tmp_path, PICTURES, train=table))


def test_repeated_rows_count_once_and_unlisted_pictures_are_named(tmp_path):
    dataset = open_data(write(tmp_path, [*PICTURES, "train/4.png"], train=CLEAN + "2.png,dog\n"))
    assert labels_in(dataset) == EXPECTED
    assert [note.rpartition(" ")[2] for note in dataset.notes] == ["train/2.png.", "train/4.png."]


@pytest.mark.parametrize(
    "table",
    [
        "file,label\n1.png,0\n2.png,1\n3.png,1\n",
        "file,photographer\n1.png,Ann\n2.png,Ann\n3.png,Bo\n4.png,Ann\n",
        "file,label\n1.png,cat\ngone.png,dog\n",
    ],
)
def test_class_folders_stay_the_classes_beside_a_table(tmp_path, table):
    pictures = "cat/1.png dog/2.png dog/3.png dog/4.png"
    alone = open_data(write(tmp_path / "alone", pictures))
    assert open_data(write(tmp_path / "beside", pictures, index=table)).fingerprint == alone.fingerprint


@pytest.mark.parametrize(("first", "second", "column"), [("images_part_1", "images_part_2", "dx"), ("x", "y", "label")])
def test_folders_that_only_hold_pictures_are_no_classes_beside_a_table(tmp_path, first, second, column):
    table = f"image,{column}\n1,a\n2,b\n3,a\n4,b\n"
    write(tmp_path, f"{first}/1.png {first}/2.png {second}/3.png {second}/4.png", metadata=table)
    assert list(labels_in(open_data(tmp_path))["train"].values()) == list("abab")


def test_table_labels_a_flat_test_folder_beside_class_folders(tmp_path):
    dataset = open_data(write(tmp_path, "train/a/5.png train/b/6.png test/1.png", test=TEST))
    assert labels_in(dataset) == {"train": {"train/a/5.png": "a", "train/b/6.png": "b"}, "test": {"test/1.png": "b"}}


def test_table_of_any_name_whose_pictures_are_missing_is_refused(tmp_path):
    table = "id,image,label\n1,/upload/c4ca-2.png,a\n2,/upload/d3d9-1.png,b\n"
    assert "project.csv, line 2" in error_of(write(tmp_path, "1.png 2.png", project=table))


def test_pictures_in_a_folder_that_names_no_split_are_not_trained_on_in_silence(tmp_path):
    write(tmp_path, "train/1.png train/2.png holdout/3.png", labels=CLEAN)
    assert "line 4: holdout/3.png lies in no split's folder" in error_of(tmp_path)


@pytest.mark.parametrize(
    "table", ["file,kind\n1.png,train\n2.png,bus\n3.png,bus\n", "file,train,bus\n1.png,1,0\n2.png,0,1\n3.png,0,1\n"]
)
def test_train_may_be_a_class(tmp_path, table):
    dataset = open_data(write(tmp_path, "1.png 2.png 3.png", labels=table))
    assert labels_in(dataset) == {"train": {"1.png": "train", "2.png": "bus", "3.png": "bus"}}


def test_other_columns_of_a_test_table_are_no_labels(tmp_path):
    tables = {"train": "id,site,target\n1,0,0\n2,0,1\n", "test": "id,site\n1,1\n"}
    assert labels_in(open_data(write(tmp_path, "train/1.png train/2.png test/1.png", **tables))).keys() == {"train"}


def test_column_that_is_taken_for_its_content_is_named(tmp_path):
    write(tmp_path, PICTURES, train="file,size,camera\n1.png,S,a\n2.png,L,a\n3.png,S,b\n")
    assert "the column 'camera'" in open_data(tmp_path).notes[0]
    assert open_data(tmp_path, "size").classes == ("L", "S")


@pytest.mark.parametrize("place", ["", "train.csv"])
def test_label_column_is_followed_and_the_source_remembers_it(tmp_path, place):
    write(tmp_path, PICTURES, train="file,label,Pet / kind\n1.png,a,cat\n2.png,a,dog\n3.png,b,cat\n")
    dataset = open_data(tmp_path / place, label_column="pet / kind")
    assert labels_in(dataset) == labels_in(open_data(dataset.source)) == EXPECTED
    assert "no labels in a column 'pet'" in error_of(tmp_path / place, "pet")
    assert "'label', 'Pet / kind'" in error_of(tmp_path / place, "pet")


def test_label_column_comes_before_class_folders_and_needs_a_table(tmp_path):
    write(tmp_path, "a/1.png b/2.png")
    assert "Leave --label-column out" in error_of(tmp_path, "age")
    assert "Leave --label-column out" in error_of("mnist-sample", "age")
    assert open_data(write(tmp_path, "", index="file,age\n1.png,3\n2.png,4\n"), "age").classes == ("3", "4")


@pytest.mark.parametrize("place", ["", "train.csv"])
def test_no_picture_beside_a_table_is_passed_over_without_a_word(tmp_path, place):
    write(tmp_path, [*PICTURES, "train/4.png", "train/5.tga"], train=CLEAN)
    notes = " ".join(open_data(tmp_path / place).notes)
    assert "train/4.png" in notes
    assert "train/5.tga" in notes
