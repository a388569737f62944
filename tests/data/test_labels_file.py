import pytest

from edgecnn.data.labels import read_labels
from edgecnn.errors import DataError


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ('"1","daisy"\n"2","wild rose"\n', ("daisy", "wild rose")),
        ('0,"rose, wild"\n1,"5"" nail"\n', ("rose, wild", '5" nail')),
        ("1;daisy;;\n;;;\n2;rose;;\n", ("daisy", "rose")),
        ("0.0,daisy\n1.0,rose\n", ("daisy", "rose")),
        ("1. daisy\n2. rose\n", ("daisy", "rose")),
        ("1.5 V\n2.7 V\n", ("1.5 V", "2.7 V")),
        ("1,5 V\n2,7 V\n", ("1,5 V", "2,7 V")),
        ("1:1\n2:1\n", ("1:1", "2:1")),
        ("1 Peso\n2 Pesos\n", ("1 Peso", "2 Pesos")),
        ("1 penny\n2 pence\n", ("1 penny", "2 pence")),
        ("0 stars\n1 star\n2 stars\n", ("0 stars", "1 star", "2 stars")),
        ("0 1 Peso\n1 2 Pesos\n", ("1 Peso", "2 Pesos")),
        ("1 rose\n0 daisy\n", ("daisy", "rose")),
        ("1\tdaisy\n2\trose\n", ("daisy", "rose")),
        ("0,tench, Tinca tinca\n1,hen\n", ("tench, Tinca tinca", "hen")),
        ("tench, Tinca tinca\nhen, Gallus\n", ("tench, Tinca tinca", "hen, Gallus")),
        ("rose,1\ndaisy,0\n", ("daisy", "rose")),
        ('"rose, wild"\r\ndaisy;;\r\n', ("rose, wild", "daisy")),
        ("7\n3\n", ("7", "3")),
        ("0 ,\n1 ;\n", (",", ";")),
        (",\n;\n", (",", ";")),
    ],
)
def test_numbers_and_a_spreadsheets_marks_are_no_part_of_a_label(tmp_path, text, labels):
    (tmp_path / "labels.csv").write_text(text)
    assert read_labels(tmp_path / "labels.csv") == labels


@pytest.mark.parametrize(
    "text",
    [
        "label\ndaisy\nrose\n",
        "Class name\ndaisy\nrose\n",
        "index,label\n0,daisy\n1,rose\n",
        ",0\n0,daisy\n1,rose\n",
        "name;id\nrose;2\ndaisy;1\n",
        "Blumen\n\nNr;Art\n1;daisy\n2;rose\n",
        "id name\n0 daisy\n1 rose\n",
        "index,mid,display_name\n0,/m/1,daisy\n1,/m/2,rose\n",
        "id,name,notes\n0,daisy\n1,rose,red\n",
        "```csv\nid,label\n0,daisy\n1,rose\n```\n",
    ],
)
def test_header_is_no_label(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    assert read_labels(tmp_path / "labels.csv") == ("daisy", "rose")


@pytest.mark.parametrize("text", ["crane\ndog\ncrane\n", "0 crane\n1 dog\n2 crane\n"])
def test_outputs_of_one_name_are_told_apart(tmp_path, text):
    (tmp_path / "labels.txt").write_text(text)
    assert read_labels(tmp_path / "labels.txt") == ("crane", "dog", "crane (2)")
    assert read_labels(["a", "a", "a (2)"]) == ("a", "a (3)", "a (2)")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,daisy\n2,rose\n", "has no number 1"),
        ("1. daisy\n1. rose\n", "has no number 2"),
        ("0,daisy,white\n1,rose,red\n", "no single column"),
        ("id,label\n0,daisy\n1,\n2,rose\n", "no single column"),
        ("id,label\n0,daisy\n1,rose, wild\n", "no single column"),
        ("{0: 'daisy',\n 1: 'rose'}\n", "not a plain list"),
        ('[\n"daisy",\n"rose"\n]\n', "not a plain list"),
        ("label\ndaisy\n", "fewer than two"),
    ],
)
def test_file_that_could_be_misread_is_refused(tmp_path, text, cause):
    (tmp_path / "labels.txt").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_labels(tmp_path / "labels.txt")
