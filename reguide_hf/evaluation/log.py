"""A run's folder: `run.json` says what was run, and `predictions.jsonl` grows as answers come."""

import json
import mmap
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from ..data.records import Record
from ..files import replacing, write_json
from ..search import SEARCHES

FORMAT = 1
"""Of the whole folder. Every later release must still open this one; `tests/fixtures/run_format_1` is a sample."""


class Journal:
    """A JSON Lines file that processes append to. Of the lines with one `id`, the last stands."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __iter__(self) -> Iterator[Record]:
        return self.read(self._offsets().values())

    def append(self, lines: Iterable[Record]) -> None:
        text = "".join(json.dumps(line, default=str) + "\n" for line in lines)
        with FileLock(self.path.with_name(f".{self.path.name}.lock")), self.path.open("a+b") as file:
            if size := file.seek(0, os.SEEK_END):
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as written:
                    whole = written.rfind(b"\n") + 1
                if whole < size:  # a process was killed in the middle of a line
                    file.truncate(whole)
            file.write(text.encode())

    def tidy(self, ids: Iterable[str] | None = None) -> None:
        """Keep one line an id, in the order of `ids` if they are given. No process may be appending."""
        offsets = self._offsets()
        self.write(self.read(offsets[id_] for id_ in (offsets if ids is None else ids) if id_ in offsets))

    def write(self, lines: Iterable[Record]) -> None:
        with replacing(self.path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(json.dumps(line, default=str) + "\n" for line in lines)

    def read(self, offsets: Iterable[int]) -> Iterator[Record]:
        if self.path.exists():
            with self.path.open("rb") as file:
                for offset in offsets:
                    file.seek(offset)
                    yield json.loads(file.readline())

    def _offsets(self) -> dict[str, int]:
        offsets: dict[str, int] = {}
        if not self.path.exists():
            return offsets
        with self.path.open("rb") as file:
            offset = 0
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        offsets[json.loads(line)["id"]] = offset
                except (ValueError, KeyError, TypeError) as error:
                    if line.endswith(b"\n"):  # otherwise it was cut short, and its row will be run again
                        raise ValueError(
                            f"{self.path}, line {number} is damaged. Delete that line; a rerun fills the gap."
                        ) from error
                offset += len(line)
        return offsets


class RunFolder:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(folder).expanduser()
        self.description_file = self.path / "run.json"
        self.scores_file, self.report_file = self.path / "scores.json", self.path / "report.html"
        self.predictions = Journal(self.path / "predictions.jsonl")
        self.plans, self.steps = Journal(self.path / "plans.jsonl"), Journal(self.path / "steps.jsonl")

    def description(self) -> Record:
        if not self.description_file.is_file():
            raise FileNotFoundError(f"{self.path} has no run.json. Give the --out folder of `reguide eval` or `score`.")
        try:
            description: Record = json.loads(self.description_file.read_bytes())
            is_newer = description["format"] > FORMAT
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{self.description_file} does not describe a run. Choose another folder.") from error
        if is_newer:
            raise ValueError(f"{self.path} is in format {description['format']}. Upgrade reguide_hf to open it.")
        return description

    def describe(self, description: Record) -> None:
        write_json(self.description_file, {**description, "format": FORMAT})

    def check_unused(self) -> None:
        ours = (self.description_file, self.scores_file, self.report_file)
        for file in (*ours, self.predictions.path, self.plans.path, self.steps.path):
            if file.exists():
                raise FileExistsError(f"{file} would be overwritten. Choose another --out folder.")

    def check_continues(self, settings: Record) -> None:
        """Refuse a folder that holds anything but a run with these settings, or one that got no answer at all."""
        if not self.description_file.exists():
            self.check_unused()
            return
        before = self.description()["settings"]
        if search := SEARCHES.get(before.get("search")):  # a setting newer than the run was, in effect, at its default
            before["search_settings"] = asdict(search()) | before.get("search_settings", {})
        changes = differences(before, json.loads(json.dumps(settings)))
        if changes and any("error" not in line for log in (self.plans, self.predictions) for line in log):
            raise ValueError(
                f"{self.path} holds a run with other settings: {'; '.join(changes)}. "
                "Repeat its settings to continue it, or choose another --out folder."
            )


def differences(before: Record, now: Record) -> list[str]:
    changes = []
    for name in {**before, **now}:
        old, new = before.get(name), now.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            changes += differences(old, new)
        elif old != new:
            changes.append(f"{name} was {old!r:.80} and is now {new!r:.80}")
    return changes
