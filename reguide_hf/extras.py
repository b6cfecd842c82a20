"""Names the extra to install when an optional dependency is missing."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from .shipped import requirements


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that only an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name is None:  # an inner block has named its own extra
            raise
        message = f"This needs {error.name}, from the `{extra}` extra. Run: {_install_command(extra)}"
        raise ModuleNotFoundError(message) from error


def _install_command(extra: str) -> str:
    """It lists the extra's packages, since the package itself is on no index and its source may be gone."""
    # An environment that uv made has no pip.
    installer = (
        [sys.executable, "-m", "pip", "install"] if find_spec("pip") else ["uv", "pip", "install", "-p", sys.executable]
    )
    return " ".join(
        word if re.fullmatch(r"[\w./:\\-]+", word) else f'"{word}"' for word in installer + requirements(extra)
    )
