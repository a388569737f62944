import pytest

from edgecnn.data.labels import read_labels


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ('"1","daisy"\n"2","wild rose"\n', ("daisy", "wild rose")),
        ('0,"rose, wild"\n1,"5"" nail"\n', ("rose, wild", '5" nail')),
        ("1;daisy;;\n;;;\n2;rose;;\n", ("daisy", "rose")),
        ("0.0,daisy\n1.0,rose\n", ("daisy", "rose")),
        ("1. daisy\n2. rose\n", ("daisy", "rose")),
        ("1.5 V\n2.7 V\n", ("1.5 V", "2.7 V")),
        ("0 ,\n1 ;\n", (",", ";")),
        (",\n;\n", (",", ";")),
    ],
)
def test_numbers_and_a_spreadsheets_marks_are_no_part_of_a_label(tmp_path, text, labels):
    (tmp_path / "labels.csv").write_text(text)
    assert read_labels(tmp_path / "labels.csv") == labels
