"""The bodies of requests and answers, as OpenAPI shows them."""

import base64
import io
from typing import Any, Self

from pydantic import BaseModel, Field

from edgecnn_runtime import Prediction


class Ranked(BaseModel):
    label: str
    confidence: float


class Answer(BaseModel):
    input: str | None = Field(description="The uploaded file's name, if it had one.")
    label: str | None = Field(description="null for a blank picture.")
    confidence: float
    unsure: bool = Field(description="The picture is blank, or probably none of the classes. label is the best guess.")
    top: list[Ranked] = Field(description="The likeliest labels, best first.")
    seen: str | None = Field(description="With show=true, what the model saw, as a PNG data URL.")

    @classmethod
    def of(cls, name: str | None, prediction: Prediction, top_k: int, show: bool) -> Self:
        return cls(
            input=name,
            label=prediction.label,
            confidence=prediction.confidence,
            unsure=prediction.unsure,
            top=[Ranked(label=label, confidence=confidence) for label, confidence in prediction.top(top_k)],
            seen=_data_url(prediction) if show else None,
        )


class Failure(BaseModel):
    input: str | None
    error: str


class Refusal(BaseModel):
    detail: str


class Health(BaseModel):
    status: str = "ok"
    provider: str
    labels: tuple[str, ...]
    input_shape: tuple[int, int, int]
    preprocessing: str
    front_end: str | None = Field(description="In a photo file, the preprocessing that the graph does itself.")
    quantization: str
    output: str = Field(description="softmax, or sigmoid where each label has a probability of its own.")
    unsure_below: float = Field(description="An answer is unsure if its confidence is below this.")
    source: str = Field(description="The fingerprint of the model that the file was made from.")
    credit: str = Field(description="The source and licence of the pretrained weights inside, if there are any.")
    max_body_mb: int
    max_megapixels: int


def _route_docs(content: dict[str, Any]) -> dict[str, Any]:
    body = {"required": True, "content": {media: {"schema": schema} for media, schema in content.items()}}
    return {
        "openapi_extra": {"requestBody": body},
        "responses": {status: {"model": Refusal} for status in (400, 408, 413, 503)},
    }


def _form(field: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"multipart/form-data": {"type": "object", "properties": {field: schema}, "required": [field]}}


_BINARY = {"type": "string", "format": "binary"}
ONE_PICTURE = _route_docs({**_form("file", _BINARY), "application/octet-stream": _BINARY})
MANY_PICTURES = _route_docs(_form("files", {"type": "array", "items": _BINARY}))


def _data_url(prediction: Prediction) -> str:
    png = io.BytesIO()
    prediction.model_image().save(png, "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
