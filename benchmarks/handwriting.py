"""Accuracy on real handwriting, and what the ink front end costs on MNIST's own test digits.

python benchmarks/handwriting.py MODEL_FILE DATA_FOLDER [--photo MODEL.photo.tflite]

DATA_FOLDER holds digits/<set>/<label>/<picture> and mnist/ (gzipped IDX).
"""

import argparse
import gzip
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from edgecnn_runtime import Classifier
from edgecnn_runtime.pictures import find_pictures

TARGETS = {"phone-photos": "98%", "scans": "97%", "drawn": "99%"}


def score_folder(classifier: Classifier, folder: Path) -> None:
    paths = list(find_pictures(folder))
    answers = zip(paths, classifier.predict_many(paths), strict=True)
    wrong = [f"{path.parent.name} as {answer.label}" for path, answer in answers if answer.label != path.parent.name]
    right = len(paths) - len(wrong)
    target = TARGETS.get(folder.name, "none")
    print(f"{folder.name:<14}{right:>4} of {len(paths):<4}{right / len(paths):>7.1%}  target {target}")
    if wrong:
        print("  misread:", ", ".join(f"{mistake} ({wrong.count(mistake)})" for mistake in sorted(set(wrong))))


def score_as_an_app(photo_file: Path, folder: Path) -> None:
    """Plain LiteRT, on pictures that are only turned upright and stretched."""
    from ai_edge_litert.interpreter import Interpreter

    run, paths, right = Interpreter(str(photo_file)).get_signature_runner(), list(find_pictures(folder)), 0
    for path in paths:
        picture = ImageOps.exif_transpose(Image.open(path)).convert("RGB").resize((128, 128), Image.Resampling.BILINEAR)
        right += run(image=np.array(picture)[None])["probabilities"].argmax() == int(path.parent.name)
    print(f"  photo file  {right:>4} of {len(paths):<4}{right / len(paths):>7.1%}")


def as_png(digit: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(digit).save(file, "PNG")
    return file.getvalue()


def score_mnist(classifier: Classifier, folder: Path) -> None:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    digits = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read("t10k-labels-idx1-ubyte.gz", 8).astype(str)
    as_pictures = np.mean(np.array([answer.label for answer in classifier.predict_many(map(as_png, digits))]) == labels)
    print(f"MNIST as PNGs    {as_pictures:.2%}")
    if classifier.card.input_shape == (28, 28, 1):
        as_arrays = np.mean(np.array(classifier.card.labels)[classifier.run(digits[..., None]).argmax(1)] == labels)
        print(f"MNIST as arrays  {as_arrays:.2%}  PNGs lose {100 * (as_arrays - as_pictures):.2f} point, target 0.1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--photo", type=Path)
    arguments = parser.parse_args()
    classifier = Classifier(arguments.model)
    for folder in sorted((arguments.data / "digits").glob("*/")):
        score_folder(classifier, folder)
        if arguments.photo:
            score_as_an_app(arguments.photo, folder)
    score_mnist(classifier, arguments.data / "mnist")


if __name__ == "__main__":
    main()
