"""The errors that bad input raises. Each message is one line: the thing, the cause and the way out."""

from importlib.util import find_spec


class EdgecnnError(Exception):
    """Bad usage or input, as opposed to a bug."""


class ModelFileError(EdgecnnError):
    """A model file is missing, damaged or of a kind that cannot be used."""


class PictureError(EdgecnnError):
    """A picture or an array of pixels cannot be read."""


class ProviderError(EdgecnnError):
    """The model cannot run on the hardware that was asked for."""


class MissingExtraError(EdgecnnError):
    """A job needs one of the package's extras."""


def require_extra(extra: str, module: str, job: str) -> None:
    """Raise unless `module`, which `extra` installs, is there. Imports nothing."""
    if find_spec(module) is None:
        raise MissingExtraError(
            f"{job} needs edgecnn's '{extra}' extra. In edgecnn's source folder, run: pip install \".[{extra}]\""
        )


def first_line(error: BaseException) -> str:
    """What a library's error says, cut to fit into one of our messages."""
    return next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)
