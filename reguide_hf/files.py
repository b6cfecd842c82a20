"""Writing files so that an interruption or a full disk leaves the old ones whole."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A draft that takes the file's place once it is whole."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def write_text(file: Path, text: str) -> None:
    with replacing(file) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(file: Path, value: Any) -> None:
    write_text(file, json.dumps(value, indent=2) + "\n")


def append_whole(file: Path, text: str) -> None:
    """Add all of the text, or none of it."""
    size = file.stat().st_size
    try:
        with file.open("ab") as opened:
            opened.write(text.encode())
    except BaseException:
        os.truncate(file, size)
        raise


def save_figure(figure: Any, file: Path, dpi: int = 120) -> None:
    with replacing(file) as draft:
        figure.savefig(draft, format="png", dpi=dpi)
