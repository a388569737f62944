"""Prints MediaPipe's label and score for each picture, as JSON: python mediapipe_labels.py FILE IMAGES.npy"""

import json
import sys

import mediapipe
import numpy as np

with mediapipe.tasks.vision.ImageClassifier.create_from_model_path(sys.argv[1]) as classifier:
    pictures = (mediapipe.Image(mediapipe.ImageFormat.SRGB, pixels.copy()) for pixels in np.load(sys.argv[2]))
    best = [classifier.classify(picture).classifications[0].categories[0] for picture in pictures]
print(json.dumps([[category.category_name, category.score] for category in best]))
