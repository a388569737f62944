"""What `edgecnn build` prints, against what new pictures get; and what `edgecnn audit` finds.

python benchmarks/new_pictures.py WORK_FOLDER PHOTOS [--seeds N ...]

PHOTOS holds flowers, trash, ants-bees, grocery, tiles and hands. Finished builds are reused.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from mobile import build
from PIL import Image

import edgecnn
from edgecnn.data import open_data
from edgecnn.data.joined import join
from edgecnn.data.split_policy import TRAINING, split_data
from edgecnn.listener import SILENT
from edgecnn.models.backbones import BACKBONES, WHOLE_BACKBONE
from edgecnn.models.tensorflow_setup import require_tensorflow
from edgecnn.training.pretrained.findings import Audit
from edgecnn.training.pretrained.survey import SURVEY_SIDE, Survey
from edgecnn_runtime import Classifier

SETS = ("flowers", "trash", "ants-bees", "grocery", "tiles", "hands")
NOISE, FEW, PLANTED = 8, 10, 0.05


def row(title: str, *series: list[float]) -> None:
    cells = (f"{100 * np.mean(values):.1f} ({', '.join(f'{100 * v:.1f}' for v in values)})" for values in series)
    print(f"| {title} | {'; '.join(cells)} |", flush=True)


def few_flowers(flowers: Path, folder: Path, seed: int) -> Path:
    """Ten training photos a class, drawn anew for each seed, beside all the test photos."""
    if not folder.exists():
        random = np.random.default_rng(seed)
        for kind in sorted((flowers / "train").iterdir()):
            (folder / "train" / kind.name).mkdir(parents=True)
            for photo in random.choice(sorted(kind.iterdir()), FEW, replace=False):
                (folder / "train" / kind.name / photo.name).symlink_to(photo)
        (folder / "test").symlink_to(flowers / "test")
    return folder


def under_noise(file: Path, test: Path) -> tuple[float, float]:
    """The accuracy, and the share that is unsure."""
    photos, random = sorted(test.glob("*/*")), np.random.default_rng(0)
    pictures = (np.asarray(Image.open(photo)) for photo in photos)
    noisy = (
        np.rint(picture + random.normal(0, NOISE, picture.shape)).clip(0, 255).astype("u1") for picture in pictures
    )
    answers = list(Classifier(file).predict_many(noisy))
    right = [answer.label == photo.parent.name for answer, photo in zip(answers, photos, strict=True)]
    return np.mean(right), np.mean([answer.unsure for answer in answers])


def builds(photos: Path, work: Path, seeds: list[int]) -> None:
    def files_of(name: str, data) -> tuple[list[Path], list[dict]]:
        folders = [work / f"{name.replace('/', '-')}-{seed}" for seed in seeds]
        results = [build(data(seed), folder, None, seed) for seed, folder in zip(seeds, folders, strict=True)]
        precisions = Counter(check["quantization"] for result in results for check in result["exports"])
        size = max(check["bytes"] for result in results for check in result["exports"])
        accuracies = ([result["exports"][n]["accuracy"] for result in results] for n in (0, 1))
        row(f"{name}: TFLite; ONNX ({dict(precisions)}, up to {size / 1e6:.2f} MB)", *accuracies)
        return [folder / "model.tflite" for folder in folders], [result["exports"][0] for result in results]

    for name in SETS:
        files, checks = files_of(name, lambda seed, name=name: photos / name)
        if name == "tiles":
            row("tiles: defects found", [edgecnn.evaluate(file, photos / name).classes[0].accuracy for file in files])
        if name == "grocery":
            accuracies, unsure = zip(*(under_noise(file, photos / "grocery/test") for file in files), strict=True)
            lost = [check["accuracy"] - accuracy for check, accuracy in zip(checks, accuracies, strict=True)]
            row(f"grocery with noise of deviation {NOISE}: accuracy lost; unsure", lost, unsure)
    for name in ("grocery", "tiles"):
        files, checks = files_of(f"{name}/train", lambda seed, name=name: photos / name / "train")
        real = [edgecnn.evaluate(file, photos / name / "test").accuracy for file in files]
        gaps = [check["accuracy"] - accuracy for check, accuracy in zip(checks, real, strict=True)]
        row(f"{name}/train alone: on its test/; printed less that", real, gaps)
    files_of("few flowers", lambda seed: few_flowers(photos / "flowers", work / f"few-photos-{seed}", seed))


def planted_labels(survey: Survey, seed: int) -> float:
    """The share of wrong labels that stand among as many first suspects."""
    random, labels, classes = np.random.default_rng(seed), survey.pictures.labels.copy(), len(survey.dataset.classes)
    wrong = random.choice(len(labels), round(PLANTED * len(labels)), replace=False)
    labels[wrong] = (labels[wrong] + random.integers(1, classes, len(wrong))) % classes
    suspects = Audit.of(replace(survey, pictures=replace(survey.pictures, labels=labels))).suspects
    return np.isin(wrong, [suspect.row for suspect in suspects[: len(wrong)]]).mean()


def still_tested(survey: Survey, seed: int) -> float:
    """The share of the test pictures that stay so when a class and a tenth more photos are added."""
    dataset, random = survey.dataset, np.random.default_rng(seed)
    whole = replace(dataset.train, group_ids=None)
    kept = whole.take(np.flatnonzero((whole.labels != seed) & (random.random(len(whole)) < 1 / 1.1)))
    classes = dataset.classes[:seed] + dataset.classes[seed + 1 :]
    earlier = replace(dataset, classes=classes, train=replace(kept, labels=kept.labels - (kept.labels > seed)))
    before, after = (split_data(each.dataset, TRAINING).test for each in (Survey.of(earlier, None, SILENT), survey))
    return np.isin(before.digests, after.digests).mean()


def audits(photos: Path, seeds: list[int]) -> None:
    from edgecnn.training.pretrained.layers import stage_averages

    for name in ("flowers/train", "grocery/train", "trash"):
        start = time.perf_counter()
        images = join(*open_data(photos / name).splits()).pixels((SURVEY_SIDE, SURVEY_SIDE, 3))
        stage_averages(BACKBONES[WHOLE_BACKBONE], None, 3)(images)
        middle = time.perf_counter()
        survey = edgecnn.audit(photos / name).survey
        ratio = (time.perf_counter() - middle) / (middle - start)
        print(f"| {name}: audit's time over that of reading and features | {ratio:.2f}x |")
        row(f"{name}: planted wrong labels found", [planted_labels(survey, seed) for seed in seeds])
        row(f"{name}: test pictures that stay", [still_tested(survey, seed) for seed in seeds])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", choices=["builds", "audits"])
    arguments = parser.parse_args()
    print("| | Percent: the mean (each seed) |\n|---|---|")
    if arguments.only != "audits":
        builds(arguments.photos.resolve(), arguments.work, arguments.seeds)
    if arguments.only != "builds":
        require_tensorflow("The benchmark")
        audits(arguments.photos, arguments.seeds)


if __name__ == "__main__":
    main()
