"""Reading, changing and writing a TFLite model as the objects of its schema."""

import re
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Op, TensorType = schema.BuiltinOperator, schema.TensorType
WEIGHTED = (Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.FULLY_CONNECTED)

ALIGNMENT = 16
"""What the schema asks of constants, and its Python writer ignores. Kernels read them in place, several at a time."""
_OLDEST_RUNTIME = b"min_runtime_version"


class _Builder(flatbuffers.Builder):  # type: ignore[misc]
    """Aligns constants, and writes equal shapes and names once: in a photo file they would be a tenth of the bytes."""

    def __init__(self) -> None:
        super().__init__()
        self._written: dict[Any, int] = {}

    def CreateString(self, text: str | bytes) -> int:
        if text not in self._written:
            self._written[text] = super().CreateString(text)
        return self._written[text]

    def CreateNumpyVector(self, vector: Any) -> int:
        key = vector.dtype, vector.tobytes()
        if key not in self._written:
            if vector.dtype == np.uint8:
                self.Prep(ALIGNMENT, vector.size)
            self._written[key] = super().CreateNumpyVector(vector)
        return self._written[key]


def unpack(content: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(content, 0)


def pack(model: Any) -> bytes:
    builder = _Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def op_of(model: Any, operator: Any) -> int:
    code = model.operatorCodes[operator.opcodeIndex]
    return int(max(code.builtinCode, code.deprecatedBuiltinCode))


def is_constant(model: Any, tensor: Any) -> bool:
    return model.buffers[tensor.buffer].data is not None and len(model.buffers[tensor.buffer].data) > 0


def add_metadata(model: Any, name: str | bytes, content: bytes) -> None:
    model.buffers.append(schema.BufferT(data=np.frombuffer(content, np.uint8)))
    model.metadata = [*(model.metadata or []), schema.MetadataT(name=name, buffer=len(model.buffers) - 1)]


def oldest_runtime(model: Any) -> tuple[int, ...]:
    """The version that TensorFlow's converter worked out from the op versions. Empty if the file has none."""
    stamps = (model.buffers[entry.buffer].data for entry in model.metadata or () if entry.name == _OLDEST_RUNTIME)
    return tuple(int(number) for stamp in stamps for number in re.findall(rb"\d+", bytes(stamp)))


def set_oldest_runtime(model: Any, version: tuple[int, ...]) -> None:
    add_metadata(model, _OLDEST_RUNTIME, ".".join(map(str, version)).encode().ljust(16, b"\0"))
