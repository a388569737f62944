"""Fills the templates of the text files that go with an export. Callers escape users' text for the language."""

from typing import Any

import jinja2


def render(template: str, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edgecnn.exporting"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template(f"{template}.jinja").render(values).encode(errors="replace")
