"""Publishes rows as a data set."""

import os
from pathlib import Path
from typing import Any

from .signing import CARD_FILE, signed
from .upload import Push, upload


def push_exported(folder: str | os.PathLike[str], repo_id: str, split: str, **options: Any) -> Push:
    """Upload one split of what `export_rows` has just written. The repo's other splits stay."""
    shards = f"data/{split}-*.parquet"
    files = {f"data/{shard.name}": shard for shard in Path(folder).glob(shards)}
    card = signed(Path(folder, CARD_FILE).read_text(encoding="utf-8")).encode()
    return upload({**files, CARD_FILE: card}, repo_id, "dataset", replaces=[shards], **options)
