"""The FastAPI app."""

from collections.abc import AsyncIterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Query, Request
from fastapi.responses import FileResponse, Response, StreamingResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from edgecnn.serving import MAX_BATCH, MAX_BODY_MB, MAX_MEGAPIXELS, TIMEOUT_SECONDS
from edgecnn.serving.decoders import Decoders
from edgecnn.serving.schemas import MANY_PICTURES, ONE_PICTURE, Answer, Failure, Health
from edgecnn.serving.upload_limits import UploadLimits
from edgecnn_runtime import Classifier, PictureError
from edgecnn_runtime.preprocessing import least_decoded_side

TopK = Annotated[int, Query(ge=1, description="How many labels to rank.")]
Show = Annotated[bool, Query(description="Include what the model saw.")]
Upload = tuple[str | None, bytes]

_PAGE = Path(__file__).parent / "page"
_PAGE_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:"}


def create_app(
    classifier: Classifier,
    max_body_mb: int = MAX_BODY_MB,
    max_megapixels: int = MAX_MEGAPIXELS,
    timeout: float = TIMEOUT_SECONDS,
) -> FastAPI:
    """An app to run by itself, or to mount in a larger one."""
    app = FastAPIOffline(title="edgecnn", version=version("edgecnn"), redoc_url=None)
    app.add_middleware(UploadLimits, megabytes=max_body_mb, timeout=timeout)
    app.mount("/page", StaticFiles(directory=_PAGE))
    least_side = least_decoded_side(classifier.card.input_shape, classifier.card.preprocessing)
    decoders = Decoders(least_side, max_megapixels, timeout)

    async def answer(upload: Upload, top_k: int, show: bool) -> Answer:
        name, content = upload
        try:
            return await decoders.run(content, lambda: Answer.of(name, classifier.predict(content), top_k, show))
        except PictureError as error:
            raise HTTPException(400, str(error)) from None

    async def json_list(uploads: list[Upload], top_k: int, show: bool) -> AsyncIterator[str]:
        for number, upload in enumerate(uploads):
            try:
                result: Answer | Failure = await answer(upload, top_k, show)
            except HTTPException as refusal:
                result = Failure(input=upload[0], error=refusal.detail)
            yield ("," if number else "[") + result.model_dump_json()
        yield "]"

    @app.post("/predict", response_model=Answer, **ONE_PICTURE)
    async def predict(request: Request, top_k: TopK = 5, show: Show = False) -> Response:
        """Label one picture, sent as the body or as a form's file."""
        uploads = await _uploads(request)
        if len(uploads) > 1:
            raise HTTPException(400, f"The form has {len(uploads)} files. Send one, or post to /predict/batch.")
        return Response((await answer(uploads[0], top_k, show)).model_dump_json(), media_type="application/json")

    @app.post("/predict/batch", response_model=list[Answer | Failure], **MANY_PICTURES)
    async def predict_batch(request: Request, top_k: TopK = 5, show: Show = False) -> StreamingResponse:
        """Label each file of a form, in order. A bad picture gets an error, and the rest go on."""
        # Streamed, since the answers can be far larger than the form.
        return StreamingResponse(json_list(await _uploads(request), top_k, show), media_type="application/json")

    @app.get("/health")
    async def health() -> Health:
        """What is being served."""
        card = asdict(classifier.card)
        return Health(provider=classifier.provider, max_body_mb=max_body_mb, max_megapixels=max_megapixels, **card)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html", headers=_PAGE_POLICY)

    return app


async def _uploads(request: Request) -> list[Upload]:
    """The files of a form, whatever their field's name; or else the body itself."""
    try:
        if not request.headers.get("content-type", "").startswith("multipart/form-data"):
            return [(None, await request.body())]
        async with request.form(max_files=MAX_BATCH) as form:
            files = [field for _, field in form.multi_items() if isinstance(field, UploadFile)]
            if not files:
                raise HTTPException(400, "The form has no file. Attach one, as in: curl -F file=@seven.jpg")
            return [(file.filename, await file.read()) for file in files]
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut short. Send it again.") from None
