"""The usage README beside an export: how to call this very file, and a picture to check an app's wiring with."""

import io
from pathlib import Path

from edgecnn.exporting.rendering import render
from edgecnn.exporting.wiring import WiringCheck
from edgecnn.parity.reports import markdown_text, size_text
from edgecnn.parity.results import Check
from edgecnn_converters.file_summary import summarize
from edgecnn_runtime.card import read_card
from edgecnn_runtime.pixels import array_to_image


def usage_files(check: Check, content: bytes, wiring: WiringCheck, with_c_array: bool) -> dict[Path, bytes]:
    """The picture is made up, since the note ships and the test pictures may be private."""
    card = read_card(content)
    picture_path, png = Path(f"{check.path}.png"), io.BytesIO()
    array_to_image(wiring.picture).save(png, "PNG")
    note = render(
        "usage_readme.md",
        name=check.path.name,
        check=check,
        card=card,
        precision=check.precision.title,
        size=size_text(check.bytes),
        oldest_runtime=summarize(content).oldest_runtime,
        footprint=check.footprint if with_c_array else None,
        batch="1" if check.format == "tflite" else "N",
        picture=picture_path.name,
        tolerance=wiring.tolerance(check.precision.wiring_tolerance),
        wiring=wiring,
        expected=zip(map(markdown_text, card.labels), wiring.expected, strict=True),
    )
    return {picture_path: png.getvalue(), Path(f"{check.path}.md"): note}
