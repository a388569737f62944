"""What is inside any tool's ONNX file."""

import onnx

from edgecnn_converters.summary import Layer, ModelSummary, Tensor, count_ops

# Which of an op's inputs holds its weights.
_WEIGHTS_AT = {"Conv": 1, "ConvInteger": 1, "Gemm": 1, "MatMul": 1, "MatMulInteger": 1, "QGemm": 3}
_WEIGHTS_AT |= {"QLinearConv": 3, "QLinearMatMul": 3}
_HANDS_ON_WEIGHTS = ("Cast", "DequantizeLinear", "Identity", "Mul", "Reshape", "Transpose")
# From onnxruntime's compatibility table: the release, and the newest opset and IR version that it reads.
_RELEASES = (
    ("1.0", 11, 6),
    ("1.3", 12, 7),
    ("1.6", 13, 7),
    ("1.8", 14, 7),
    ("1.9", 15, 8),
    ("1.11", 16, 8),
    ("1.12", 17, 8),
    ("1.14", 18, 8),
    ("1.15", 19, 8),
    ("1.16", 19, 9),
    ("1.17", 20, 9),
    ("1.18", 21, 10),
)


def summarize_onnx(content: bytes) -> ModelSummary:
    model = onnx.load_from_string(content)
    graph = model.graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    stored, layers = dict(constants), []
    dequantized = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    for node in graph.node:
        if node.op_type in _HANDS_ON_WEIGHTS and all(name in stored for name in filter(None, node.input)):
            stored[node.output[0]] = stored[node.input[0]]
        elif node.op_type in _WEIGHTS_AT and (weights := stored.get(node.input[_WEIGHTS_AT[node.op_type]])) is not None:
            takes_integers = node.op_type not in ("Conv", "Gemm", "MatMul") or node.input[0] in dequantized
            integers = takes_integers and weights.dtype.kind in "iu"
            layers.append(Layer(node.op_type, weights.shape, weights.dtype.name, weights.nbytes, integers))
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    able = (release for release, newest, ir in _RELEASES if opset <= newest and model.ir_version <= ir)
    return ModelSummary(
        inputs=tuple(_tensor(info) for info in graph.input if info.name not in constants),
        outputs=tuple(map(_tensor, graph.output)),
        ops=count_ops((node.op_type, _version(node, opset)) for node in graph.node),
        layers=tuple(layers),
        constant_bytes=sum(array.nbytes for array in constants.values()),
        metadata_bytes=sum(entry.ByteSize() for entry in model.metadata_props),
        oldest_runtime=f"onnxruntime {next(able, f'later than {_RELEASES[-1][0]}')} (opset {opset})",
    )


def _version(node: onnx.NodeProto, opset: int) -> int | None:
    known = not node.domain and onnx.defs.has(node.op_type, opset)
    return onnx.defs.get_schema(node.op_type, opset).since_version if known else None


def _tensor(info: onnx.ValueInfoProto) -> Tensor:
    kind = info.type.tensor_type
    shape = tuple(length.dim_value or None for length in kind.shape.dim)
    return Tensor(info.name, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type).name, shape)
