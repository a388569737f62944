"""`edgecnn serve`: an exported model over HTTP, with a drawing pad."""

from typing import Annotated

import typer

from edgecnn.cli import options
from edgecnn.cli.predict import FileArgument, ThreadsOption
from edgecnn.cli.terminal import VerboseOption, command, messages
from edgecnn.serving import MAX_BODY_MB, MAX_MEGAPIXELS, TIMEOUT_SECONDS
from edgecnn_runtime.errors import require_extra


def serve(
    file: FileArgument,
    host: Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    max_body_mb: Annotated[int, typer.Option(min=1, help="The largest request, in megabytes.")] = MAX_BODY_MB,
    max_megapixels: Annotated[
        int, typer.Option(min=1, max=256, help="The largest picture, and the most to decode at once.")
    ] = MAX_MEGAPIXELS,
    timeout: Annotated[
        float, typer.Option(min=0.1, help="Seconds that a client may stall, or a large picture wait for its turn.")
    ] = TIMEOUT_SECONDS,
    provider: options.Provider = "cpu",
    threads: ThreadsOption = 1,
    verbose: VerboseOption = False,
) -> None:
    """Serve an exported model over HTTP, with a page to try it on."""
    with command(verbose):
        for module in ("fastapi", "fastapi_offline", "python_multipart", "uvicorn"):
            require_extra("serve", module, "Serving")
        from edgecnn.serving.app import create_app
        from edgecnn.serving.server import listen, run, url_of
        from edgecnn_runtime import Classifier

        classifier = Classifier(file, provider, threads)
        app = create_app(classifier, max_body_mb, max_megapixels, timeout)
        listener = listen(host, port)
        messages.print(f"Serving {file} on {classifier.provider} at {url_of(listener)} (Ctrl+C stops)")
    # Outside the block, which would silence the server's log.
    run(app, listener, verbose)
