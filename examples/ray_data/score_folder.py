"""Score a folder of pictures with Ray Data, on one machine or a cluster."""

import argparse
from pathlib import Path
from typing import Any

import ray

from edgecnn_runtime import Classifier, PictureError
from edgecnn_runtime.pictures import PICTURE_SUFFIXES


def score(row: dict[str, Any], classifier: Classifier) -> dict[str, Any]:
    """Every row has the same columns and types, as Ray's tables need: a blank picture has an empty label."""
    result = {"input": row["path"], "label": "", "confidence": 0.0, "error": ""}
    try:
        prediction = classifier.predict(row["bytes"])
    except PictureError as error:
        return {**result, "error": str(error)}
    return {**result, "label": prediction.label or "", "confidence": prediction.confidence}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an exported .onnx or .tflite file")
    parser.add_argument("pictures", help="a folder, or a URL that Ray Data reads")
    parser.add_argument("output", help="a folder for the results, as JSON lines")
    arguments = parser.parse_args()

    # A Classifier pickles with its model, so the workers need no copy of the file.
    classifier = Classifier(arguments.model)
    ray.init(include_dashboard=False)
    pictures = ray.data.read_binary_files(
        arguments.pictures, include_paths=True, file_extensions=[suffix.lstrip(".") for suffix in PICTURE_SUFFIXES]
    )
    pictures.map(score, fn_kwargs={"classifier": classifier}).write_json(arguments.output)


if __name__ == "__main__":
    main()
