"""How many real pictures, and how many of nothing known, an exported file is unsure of.

python benchmarks/unsure.py FILE OWN_DATA [OTHER_DATA ...]

A digit model also gets pairs of its own test digits, side by side.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import edgecnn
from edgecnn.data import Split, open_data
from edgecnn.data.arrays import split_of
from edgecnn.data.digits import DIGITS
from edgecnn_runtime import Classifier
from edgecnn_runtime.pixels import array_to_image
from edgecnn_runtime.preprocessing import find_blanks

STRANGERS = 2_000


def unsure_share(classifier: Classifier, pictures: Split) -> float:
    card = classifier.card
    images = pictures.pixels(card.input_shape, card.preprocessing, adapt=True)
    confidence = np.concatenate([classifier.run(image[None]).max(axis=1) for image in images])
    return float(np.mean((confidence < card.unsure_below) | find_blanks(images, card.preprocessing, card.front_end)))


def flips_between_filters(classifier: Classifier, pictures: Split) -> float:
    """The share whose label or 'unsure' differs between two filters that both average."""
    card, answers = classifier.card, []
    photos = pictures.pixels((224, 224, card.input_shape[2]), card.preprocessing, adapt=True)
    for method in (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC):
        scaled = (array_to_image(photo).resize(card.input_shape[1::-1], method) for photo in photos)
        answers.append([None if answer.unsure else answer.label for answer in classifier.predict_many(scaled)])
    return float(np.mean([first != second for first, second in zip(*answers, strict=True)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("own")
    parser.add_argument("others", nargs="*")
    arguments = parser.parse_args()
    classifier, score = Classifier(arguments.file), edgecnn.evaluate(arguments.file, arguments.own)
    strangers = {Path(data).name: open_data(data).held_out.balanced_sample(STRANGERS) for data in arguments.others}
    if classifier.card.labels == DIGITS:
        digits = open_data(arguments.own).held_out.balanced_sample(2 * STRANGERS).pixels((28, 28, 1))
        strangers["two digits"] = split_of(np.concatenate([digits[::2], digits[1::2]], axis=2))
    cells = [f"its own test pictures {score.predictions.unsure.mean():.1%}"]
    cells += [f"{name} {unsure_share(classifier, pictures):.1%}" for name, pictures in strangers.items()]
    if classifier.card.preprocessing != "ink":
        sets = {"its own": score.predictions.pictures, **strangers}
        cells += [
            f"flips between filters, {name} {flips_between_filters(classifier, s):.1%}" for name, s in sets.items()
        ]
    figures = f"{score.accuracy:.2%}, calibration error {score.calibration_error:.2%}"
    print(f"{arguments.file} ({figures}), unsure below {score.unsure_below}: {'; '.join(cells)}")


if __name__ == "__main__":
    main()
