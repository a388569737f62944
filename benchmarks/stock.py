"""The stock route: what a competent user does without edgecnn."""

import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from edgecnn.models.tensorflow_setup import require_tensorflow

# The stock side gets the same TensorFlow settings as ours.
require_tensorflow("The stock route")

import keras  # noqa: E402
import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402
import tensorflow as tf  # noqa: E402
import tf2onnx  # noqa: E402
from ai_edge_litert.interpreter import Interpreter  # noqa: E402
from onnxruntime.quantization import CalibrationDataReader, quant_pre_process, quantize_static  # noqa: E402

Run = Callable[[np.ndarray], np.ndarray]


def keras_example() -> keras.Model:
    """The MNIST convnet of the Keras documentation. It takes pixels of 0..1."""
    model = keras.Sequential([keras.Input((28, 28, 1))])
    for filters in (32, 64):
        model.add(keras.layers.Conv2D(filters, 3, activation="relu"))
        model.add(keras.layers.MaxPool2D())
    for layer in (keras.layers.Flatten(), keras.layers.Dropout(0.5), keras.layers.Dense(10, "softmax")):
        model.add(layer)
    model.compile("adam", "sparse_categorical_crossentropy")
    return model


def traced(model: keras.Model, batch: int | None) -> Callable:
    signature = [tf.TensorSpec((batch, *model.input_shape[1:]), tf.float32, "image")]
    return tf.function(lambda image: model(image, training=False), input_signature=signature)


def to_int8_tflite(model: keras.Model, calibration: np.ndarray, path: Path) -> Path:
    """Integer input and output, which spares it two conversions a call."""
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced(model, 1).get_concrete_function()])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None]] for image in calibration)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    path.write_bytes(converter.convert())
    return path


def to_float_onnx(model: keras.Model, path: Path) -> Path:
    function = traced(model, None)
    tf2onnx.convert.from_function(function, function.input_signature, opset=17, output_path=str(path))
    return path


def to_int8_onnx(float_file: Path, calibration: np.ndarray, path: Path) -> Path:
    batches = iter(np.array_split(calibration, 10))

    class Reader(CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(({"image": batch} for batch in batches), None)

    logging.disable(logging.WARNING)
    quant_pre_process(float_file, path, skip_symbolic_shape=True)
    quantize_static(path, path, Reader())
    return path


def plain_onnxruntime(path: Path) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda batch: session.run(None, {"image": batch})[0]


def plain_litert(path: Path) -> Run:
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    given, answered = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def run(image: np.ndarray) -> np.ndarray:
        interpreter.set_tensor(given, image)
        interpreter.invoke()
        return interpreter.get_tensor(answered)

    return run


def quantized_for(path: Path, pixels: np.ndarray) -> np.ndarray:
    scale, zero_point = Interpreter(str(path)).get_input_details()[0]["quantization"]
    return np.rint(pixels / scale + zero_point).clip(-128, 127).astype(np.int8)


def plain_openvino(path: Path, shape: tuple[int, ...]) -> Run:
    # OpenVINO reports its use on import, unless this module is missing.
    sys.modules["openvino_telemetry"] = None
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape(list(shape))
    request = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1}).create_infer_request()
    return lambda batch: request.infer(batch, share_inputs=True, share_outputs=True)[0]
