"""Rebuild a frozen split: `python -m benchmarks.sites.build dev --out runs/sites/dev`."""

import argparse
import hashlib
import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from reguide_hf.data.browser import chromium
from reguide_hf.data.viewport import Viewport

from .serving import show

HERE = Path(__file__).parent


def by_key(controls: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Name each control by its label, text, icon or role. Repeats get #2, #3 and so on, in the page's order."""
    counts: Counter[str] = Counter()
    keyed = {}
    for control in controls:
        icon = control["icons"][0]["names"][0] if control["icons"] else None
        key = (control["caption"] or control)["name"] or icon or control["role"]
        counts[key] += 1
        keyed[key if counts[key] == 1 else f"{key} #{counts[key]}"] = control
    return keyed


def rows_of(screen: dict[str, Any], seen: dict[str, Any], image: str) -> list[dict[str, Any]]:
    controls, ratio = by_key(seen["controls"]), Viewport.parse(screen["viewport"]).pixel_ratio
    rows = []
    for number, (kind, instruction, key) in enumerate(screen["targets"]):
        row = {"id": f"{Path(image).stem}-{number}", "image": image, "instruction": instruction, "box_xyxy": None}
        if key is not None:
            if not (control := controls.get(key)) or not control["usable"]:
                raise ValueError(f"{key!r} is hidden or missing on {image}. Check the fonts and Chromium's version.")
            worded = not control["icon"] and re.search(r"[^\W\d]", control["name"])
            row["box_xyxy"] = [round(edge * ratio) for edge in control["box"]]
            row["element_type"] = "text" if worded and kind != "icon" else "icon"
        labels = {"kind": kind if key else "absent", "imitates": None if key else kind, "group": screen["site"]}
        rows.append({**row, **labels, "platform": "web", "pixel_ratio": ratio})
    return rows


def build(split: str, out: Path) -> Path:
    screens = json.loads((HERE / f"{split}.json").read_bytes())
    (out / "images").mkdir(parents=True, exist_ok=True)
    rows = []
    with chromium() as browser:
        for number, screen in enumerate(tqdm(screens, unit="screen", disable=None)):
            image = f"images/{number:02}-{screen['site']}.png"
            rows += rows_of(screen, show(browser, screen, out / image), image)
    row_file = out / "rows.jsonl"
    row_file.write_bytes("".join(json.dumps(row) + "\n" for row in rows).encode())
    return row_file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=["dev", "test"])
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()
    row_file = build(args.split, args.out)
    digest = hashlib.sha256(row_file.read_bytes()).hexdigest()
    if digest != json.loads((HERE / "digests.json").read_bytes())[args.split]:
        sys.exit(f"{row_file} is usable, but its digest {digest} is not the frozen one: fonts or Chromium differ.")
    print(f"{row_file} matches the frozen split.")


if __name__ == "__main__":
    main()
