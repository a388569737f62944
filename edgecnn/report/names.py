"""Where a label or a path may break across lines."""

import re

from markupsafe import Markup

# After a separator, and between the words of camelCase.
_JOINT = re.compile(r"(?<=[\s_/\\-])|(?<=[a-z])(?=[A-Z][a-z])")
# A word of over 20 characters is wider than a table's column on a phone. It is cut after a dot, if it has one.
_PIECE = re.compile(r".{1,20}$|.{1,19}\.|.{1,20}", re.DOTALL)


def words_of(name: str) -> list[str]:
    return [piece for word in _JOINT.split(name) for piece in _PIECE.findall(word)]


def breakable(name: object) -> Markup:
    """The name as HTML text."""
    return Markup("<wbr>").join(words_of(str(name))).replace(Markup(" <wbr>"), " ")
