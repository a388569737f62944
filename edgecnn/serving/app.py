"""The FastAPI app."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, HTTPException, Query, Request
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from edgecnn.serving import MAX_BATCH, MAX_BODY_MB
from edgecnn.serving.body_limit import BodyLimit
from edgecnn.serving.schemas import MANY_PICTURES, ONE_PICTURE, Answer, Failure, Health
from edgecnn_runtime import Classifier, PictureError
from edgecnn_runtime.parallel import default_workers

TopK = Annotated[int, Query(ge=1, description="How many labels to rank.")]
Show = Annotated[bool, Query(description="Include what the model saw.")]
Upload = tuple[str | None, bytes]

_PAGE = Path(__file__).parent / "page"
_PAGE_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:"}


def create_app(classifier: Classifier, max_body_mb: int = MAX_BODY_MB) -> FastAPI:
    """An app to run by itself, or to mount in a larger one."""
    app = FastAPI(title="edgecnn", version=version("edgecnn"), redoc_url=None)
    app.add_middleware(BodyLimit, megabytes=max_body_mb)
    app.mount("/page", StaticFiles(directory=_PAGE))
    # A decoded picture can be far larger than its file, so only a few are decoded at once.
    decoders = CapacityLimiter(default_workers())

    async def answer(upload: Upload, top_k: int, show: bool) -> Answer | Failure:
        name, content = upload
        try:
            return await to_thread.run_sync(
                lambda: Answer.of(name, classifier.predict(content), top_k, show), limiter=decoders
            )
        except PictureError as error:
            return Failure(input=name, error=str(error))

    @app.post("/predict", **ONE_PICTURE)
    async def predict(request: Request, top_k: TopK = 5, show: Show = False) -> Answer:
        """Label one picture, sent as the body or as a form's file."""
        uploads = await _uploads(request)
        if len(uploads) > 1:
            raise HTTPException(400, f"The form has {len(uploads)} files. Send one, or post to /predict/batch.")
        result = await answer(uploads[0], top_k, show)
        if isinstance(result, Failure):
            raise HTTPException(400, result.error)
        return result

    @app.post("/predict/batch", **MANY_PICTURES)
    async def predict_batch(request: Request, top_k: TopK = 5, show: Show = False) -> list[Answer | Failure]:
        """Label each file of a form, in order. A bad picture gets an error, and the rest go on."""
        return [await answer(upload, top_k, show) for upload in await _uploads(request)]

    @app.get("/health")
    async def health() -> Health:
        """What is being served."""
        return Health(provider=classifier.provider, max_body_mb=max_body_mb, **asdict(classifier.card))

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
