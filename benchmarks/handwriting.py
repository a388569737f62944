"""Accuracy on real handwriting, and what the ink front end costs on MNIST's own test digits.

python benchmarks/handwriting.py MODEL_FILE DATA_FOLDER [--photo MODEL.photo.tflite]

DATA_FOLDER holds digits/<set>/<label>/<picture> and mnist/ (gzipped IDX).
"""

import argparse
import gzip
import io
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageStat

from edgecnn_runtime import Classifier
from edgecnn_runtime.pictures import find_pictures


def report(name: str, answers: list[str | None], paths: list[Path]) -> None:
    pairs = zip((path.parent.name for path in paths), answers, strict=True)
    wrong = Counter(f"{truth} as {answer}" for truth, answer in pairs if answer != truth)
    right = len(paths) - wrong.total()
    mistakes = ", ".join(f"{mistake} ({count})" for mistake, count in wrong.most_common(4))
    print(f"{name:<28}{right:>4} of {len(paths):<4}{right / len(paths):>7.1%}  {mistakes}")


def on_canvas(picture: Image.Image, canvas: tuple[int, int], side: int) -> Image.Image:
    """Scaled to `side`, in the middle of a canvas of its own median colour."""
    framed = Image.new("RGB", canvas, tuple(ImageStat.Stat(picture).median))
    framed.paste(picture.resize((side, side)), ((canvas[0] - side) // 2, (canvas[1] - side) // 2))
    return framed


# Each is a set of pictures, as it is or in a harder frame.
FRAMES = {
    "phone-photos": {},
    "scans": {"20:9": ((400, 180), 180), "9:20": ((180, 400), 180)},
    "drawn": {"at 8%": ((1000, 1000), 80), "at 6%": ((1000, 1000), 60)},
    "paint": {},
}


def score_pictures(classifier: Classifier, photo_file: Path | None, folder: Path) -> None:
    paths = list(find_pictures(folder))
    upright = [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in paths]
    framed = {name: [on_canvas(each, *frame) for each in upright] for name, frame in FRAMES[folder.name].items()}
    for name, pictures in {"": upright, **framed}.items():
        answers = classifier.predict_many(pictures if name else paths)
        report(f"{folder.name} {name}", [answer.label for answer in answers], paths)
        if photo_file:
            report("  photo file", read_as_an_app(photo_file, pictures, ImageOps.pad), paths)
        if photo_file and any(picture.width != picture.height for picture in pictures):
            report("  photo file, stretched", read_as_an_app(photo_file, pictures, Image.Image.resize), paths)


def read_as_an_app(photo_file: Path, pictures: list[Image.Image], fit: Callable) -> list[str]:
    """In plain LiteRT."""
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(str(photo_file)).get_signature_runner()
    fitted = (np.array(fit(picture, (128, 128), Image.Resampling.BILINEAR)) for picture in pictures)
    return [str(run(image=image[None])["probabilities"].argmax()) for image in fitted]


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
        print(f"MNIST as arrays  {as_arrays:.2%}  PNGs lose {100 * (as_arrays - as_pictures):.2f} point")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--photo", type=Path)
    arguments = parser.parse_args()
    classifier = Classifier(arguments.model)
    for name in FRAMES:
        score_pictures(classifier, arguments.photo, arguments.data / "digits" / name)
    score_mnist(classifier, arguments.data / "mnist")


if __name__ == "__main__":
    main()
