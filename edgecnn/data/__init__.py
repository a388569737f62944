"""Reads labelled images in the layouts that people have them in. Only the downloads need TensorFlow."""

from edgecnn.data.dataset import Dataset
from edgecnn.data.layouts import DataOption, open_data, with_label_column
from edgecnn.data.named import SAMPLE
from edgecnn.data.split import Split
from edgecnn.data.storage import rows_of

__all__ = ["SAMPLE", "DataOption", "Dataset", "Split", "open_data", "rows_of", "with_label_column"]
