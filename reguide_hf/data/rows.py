"""The data row, read from a file."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import datasets


def load_rows(path: str | Path) -> "datasets.Dataset":
    """Rows of `image`, `instruction` and `box_xyxy` from a JSON Lines file. Other columns are kept."""
    import datasets  # slow to import, and grounding does not need it

    path = Path(path)
    rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    columns["image"] = [str(path.parent.absolute() / image) for image in columns["image"]]
    return datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image())
