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
from ai_edge_litert import schema_py_generated as schema  # noqa: E402
from ai_edge_litert.interpreter import Interpreter  # noqa: E402
from onnxruntime.quantization import CalibrationDataReader, quant_pre_process, quantize_static  # noqa: E402
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2  # noqa: E402

from edgecnn.data import open_data  # noqa: E402
from edgecnn_converters.conventions import InputConvention  # noqa: E402
from edgecnn_converters.tflite.flatbuffer import pack  # noqa: E402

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


def to_float_tflite(model: keras.Model, path: Path) -> Path:
    """With a signature, which ai-edge-quantizer asks for."""
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced(model, 1).get_concrete_function()])
    converted = schema.ModelT.InitFromPackedBuf(converter.convert(), 0)
    (graph,) = converted.subgraphs
    ends = [schema.TensorMapT("image", graph.inputs[0])], [schema.TensorMapT("scores", graph.outputs[0])]
    converted.signatureDefs = [schema.SignatureDefT(*ends, "serving_default")]
    path.write_bytes(pack(converted))
    return path


def to_float_onnx(model: keras.Model, path: Path) -> Path:
    # Frozen first, or tf2onnx makes inputs of a Normalization layer's constants.
    frozen = convert_variables_to_constants_v2(traced(model, None).get_concrete_function())
    (image,), (scores,) = ([tensor.name for tensor in ends] for ends in (frozen.inputs, frozen.outputs))
    graph, names = frozen.graph.as_graph_def(), {image: "image"}
    tf2onnx.convert.from_graph_def(graph, None, [image], [scores], 17, tensors_to_rename=names, output_path=str(path))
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


def answers_of(path: Path, inputs: np.ndarray) -> np.ndarray:
    """Of an int8 file. `inputs` are as the Keras model takes them."""
    if path.suffix == ".onnx":
        run, batches = plain_onnxruntime(path), np.array_split(inputs, 50)
        return np.concatenate([run(batch) for batch in batches]).argmax(axis=1)
    return np.concatenate(list(map(plain_litert(path), quantized_for(path, inputs)[:, None]))).argmax(axis=1)


def whole_route(
    model_file: Path, data: str, scale: str, folder: Path, calibration_images: int
) -> dict[str, np.ndarray]:
    """Both int8 files, and the answers on the test images that tell their accuracy and the model's."""
    model, dataset = keras.saving.load_model(model_file, compile=False), open_data(data)
    splits = dataset.train.balanced_sample(calibration_images), dataset.test
    calibration, test = (InputConvention.parse(scale).apply(split.pixels(model.input_shape[1:])) for split in splits)
    tflite = to_int8_tflite(model, calibration, folder / "stock.tflite")
    onnx = to_int8_onnx(to_float_onnx(model, folder / "float.onnx"), calibration, folder / "stock.onnx")
    batch_size = 256 if test[0].size < 5_000 else 32
    original = model.predict(test, batch_size, verbose=0).argmax(axis=1)
    return {"Keras": original, "TFLite": answers_of(tflite, test), "ONNX": answers_of(onnx, test)}


def plain_openvino(path: Path, shape: tuple[int, ...]) -> Run:
    # OpenVINO reports its use on import, unless this module is missing.
    sys.modules["openvino_telemetry"] = None
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape(list(shape))
    request = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1}).create_infer_request()
    return lambda batch: request.infer(batch, share_inputs=True, share_outputs=True)[0]


if __name__ == "__main__":
    # python stock.py MODEL DATA SCALE FOLDER CALIBRATION_IMAGES, to be timed as a process of its own.
    model_file, data, scale, folder, count = sys.argv[1:]
    np.savez(Path(folder, "stock.npz"), **whole_route(Path(model_file), data, scale, Path(folder), int(count)))
