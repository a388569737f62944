"""Where a label or a path may break across lines."""

import re

from markupsafe import Markup

# After a separator, before a file's suffix, and between the words of camelCase.
_JOINT = re.compile(r"(?<=[\s_/\\-])|(?=\.[A-Za-z])|(?<=[a-z])(?=[A-Z][a-z])")
# A longer word is wider than a table's column on a phone.
_LONGEST_WORD = 20


def words_of(name: str) -> list[str]:
    return [word[at : at + _LONGEST_WORD] for word in _JOINT.split(name) for at in range(0, len(word), _LONGEST_WORD)]


def breakable(name: object) -> Markup:
    """The name as HTML text."""
    return Markup("<wbr>").join(words_of(str(name))).replace(Markup(" <wbr>"), " ")
