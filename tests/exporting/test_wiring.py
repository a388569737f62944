from edgecnn.exporting import wiring
from edgecnn_converters.converter import Plan
from edgecnn_runtime import Classifier
from edgecnn_runtime.precision import FLOAT, INT8
from specimens import file_of, source_of


def test_the_second_formats_search_goes_on_from_the_first_and_shows_as_much(stripes, monkeypatch):
    source = source_of(stripes.path)
    first = wiring.find_wiring_check(Classifier(file_of("tflite", source, Plan(INT8), stripes.calibration)))
    painted, paint = [], wiring._painted
    monkeypatch.setattr(
        wiring, "_painted", lambda card, motif, random: painted.append(motif) or paint(card, motif, random)
    )
    second = wiring.find_wiring_check(Classifier(file_of("onnx", source, Plan(FLOAT))), first)
    assert second.shows == first.shows == list(wiring.MISTAKES)
    assert all(motif is not None for motif in painted), "it began no new pattern"
