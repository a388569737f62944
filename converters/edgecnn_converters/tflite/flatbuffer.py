"""Reading, changing and writing a TFLite model as the objects of its schema."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Op, TensorType = schema.BuiltinOperator, schema.TensorType


def unpack(content: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(content, 0)


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def op_of(model: Any, operator: Any) -> int:
    code = model.operatorCodes[operator.opcodeIndex]
    return int(max(code.builtinCode, code.deprecatedBuiltinCode))


def is_constant(model: Any, tensor: Any) -> bool:
    return model.buffers[tensor.buffer].data is not None and len(model.buffers[tensor.buffer].data) > 0


def new_operator(model: Any, op: int, source: int, result: int) -> Any:
    """An op of one input, one output and no options, in its first version."""
    model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(op, 127), builtinCode=op, version=1))
    return schema.OperatorT(opcodeIndex=len(model.operatorCodes) - 1, inputs=[source], outputs=[result])


def add_metadata(model: Any, name: str, content: bytes) -> None:
    model.buffers.append(schema.BufferT(data=np.frombuffer(content, np.uint8)))
    model.metadata = [*(model.metadata or []), schema.MetadataT(name=name, buffer=len(model.buffers) - 1)]
