"""The rows of a run, indexed by id and by screenshot. Images stay on disk until they are asked for."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..data.benchmarks import BENCHMARKS
from ..data.records import Record, image_source, raw_rows
from ..screen import Size, Window
from .scoring import REFERENCE_FIELDS

if TYPE_CHECKING:
    import datasets


class Examples:
    """A table of rows.

    Attributes:
        positions: Each id's place in the table.
        screens: The places of the rows of each screenshot.
    """

    def __init__(self, rows: "datasets.Dataset") -> None:
        if missing := [name for name in ("image", "instruction", "box_xyxy") if name not in rows.column_names]:
            raise ValueError(f"The rows have no {missing[0]} column. Read them with reguide_hf.load_rows.")
        wanted = ("id", "image", "instruction", "other_boxes", "benchmark", "image_size", *REFERENCE_FIELDS)
        rows = rows.select_columns([name for name in wanted if name in rows.column_names])
        self._table = rows.with_format("arrow")
        self.positions: dict[str, int] = {}
        self._digests: dict[str, str | None] = {}
        screens, benchmarks = defaultdict(list), set()
        for position, row in enumerate(raw_rows(rows)):
            id_ = _id_of(row, position)
            if (first := self.positions.setdefault(id_, position)) != position:
                raise ValueError(f"Rows {first + 1} and {position + 1} share the id {id_!r}. Give each row its own.")
            image = image_source(row["image"])
            screens[self._digest(image) or image].append(position)
            benchmarks.add(row.get("benchmark"))
        self.screens = list(screens.values())
        self.benchmark: str | None = benchmarks.pop() if len(benchmarks) == 1 and benchmarks <= {*BENCHMARKS} else None

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Record]:
        return map(self.facts, range(len(self)))

    def facts(self, position: int) -> Record:
        """What the log keeps of a row."""
        row = self._row(position)
        image = image_source(row["image"])
        facts = {"id": _id_of(row, position), "image": image if isinstance(image, str) else None}
        facts |= {"image_sha256": self._digest(image), "instruction": row["instruction"], "box_xyxy": row["box_xyxy"]}
        return facts | {name: row[name] for name in (*REFERENCE_FIELDS, "other_boxes") if row.get(name) is not None}

    def image(self, position: int) -> str | bytes:
        return image_source(self._row(position)["image"])

    def labelled_size(self, position: int) -> list[int] | None:
        """The size of the screenshot that the benchmark's box was drawn on, where its files say."""
        return self._row(position).get("image_size") if self.benchmark else None

    def check_fits(self, position: int, size: Size) -> None:
        """A box that was drawn on another picture is an error, not a miss."""
        row, shown = self._row(position), f"{size[0]}x{size[1]}"
        if (labelled := self.labelled_size(position)) and tuple(labelled) != size:
            raise ValueError(f"The screenshot is {shown}, but was labelled at {labelled}. Use the original file.")
        if (box := row["box_xyxy"]) and not Window.whole(size).touches(box):
            raise ValueError(f"The box {box} is off the {shown} screenshot. Check the box's unit and format.")

    def _row(self, position: int) -> Record:
        row: Record = self._table[position].to_pylist()[0]
        return row

    def _digest(self, image: str | bytes) -> str | None:
        if isinstance(image, bytes):
            return hashlib.sha256(image).hexdigest()
        if image not in self._digests:
            self._digests[image] = file_digest(image)
        return self._digests[image]


def file_digest(path: str) -> str | None:
    """None if the file cannot be read. Running its rows then says why."""
    try:
        if not Path(path).is_file():
            return None
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _id_of(row: Record, position: int) -> str:
    return str(position + 1 if row.get("id") is None else row["id"])
