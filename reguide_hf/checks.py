"""Checks of settings, with errors that name the setting and what would do."""

import math
import re
from numbers import Integral, Real

MAX_SAMPLES = 1024
MAX_INSTRUCTION_LENGTH = 4_000


def check_number(name: str, value: object, least: float, most: float = math.inf, *, whole: bool = False) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value != math.inf):  # type: ignore[operator]
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} is {value!r}; give a {'whole ' if whole else ''}number {bounds}.")


def check_choice(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}.")


def check_sampling(samples: object, temperature: object) -> None:
    check_number("samples", samples, 1, MAX_SAMPLES, whole=True)
    check_number("temperature", temperature, 0)


def check_text(name: str, text: str) -> None:
    """Half of an emoji that was cut in two, or a byte of another encoding, is something that no tokenizer takes."""
    if broken := re.search("[\ud800-\udfff]", text):
        raise ValueError(f"{name} has a broken character at position {broken.start() + 1}. Retype it, in UTF-8.")
