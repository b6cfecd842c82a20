"""Tiles pieced together from the icons of many screenshots, since a real view holds only a few."""

import random
from collections import defaultdict
from typing import Any, NamedTuple

import datasets
import torch
from PIL import Image

from ..data.records import image_source
from ..screen import Point, Window, centre_of, load_image
from .crops import random_window

CELLS_A_SIDE = 4
CELLS_A_SCREEN = 4
CELL_SIDES = (65, 165)
"""In CSS pixels: a quarter of the windows that the mini looks through."""


class Icon(NamedTuple):
    centre: Point
    kind: int
    pixel_ratio: float


class Mosaics:
    """An icon's kind is its row's `reasoning`. `phrases` has, for each kind, the instructions that ask for it."""

    def __init__(self, rows: datasets.Dataset, tile: int, patch: int) -> None:
        self.tile, self.patch = tile, patch
        phrases: dict[str, list[str]] = defaultdict(list)
        kinds: dict[str, int] = {}
        screens: dict[Any, set[Icon]] = defaultdict(set)
        drawn = [row for row in rows.to_list() if row["box_xyxy"] and row.get("element_type") == "icon"]
        # An unknown icon's reasoning is "icon", or in a neighbour's row, the control's name.
        named = {row.get("reasoning") for row in drawn if row.get("kind") != "neighbour"} - {None, "icon"}
        for row in drawn:
            if row.get("reasoning") in named:
                kind, box = kinds.setdefault(row["reasoning"], len(kinds)), row.get("text_xyxy") or row["box_xyxy"]
                icon = Icon(centre_of(box), kind, row.get("pixel_ratio") or 1)
                screens[image_source(row["image"])].add(icon)
                phrases[row["reasoning"]].append(row["instruction"])
        if len(kinds) < 2:
            raise ValueError(
                "The rows name fewer than two kinds of icon. Capture pages that have some, with --phrases."
            )
        self.phrases, self.screens = (
            list(phrases.values()),
            [(image, sorted(icons)) for image, icons in screens.items()],
        )

    def draw(self, rng: random.Random) -> tuple[Image.Image, torch.Tensor]:
        """A tile, and how near each of its patches is to an icon of each kind: (patches, kinds), from 0 to 1."""
        mosaic, side = Image.new("RGB", (self.tile, self.tile)), self.tile // CELLS_A_SIDE
        middles = torch.arange(self.patch / 2, self.tile, self.patch)
        nearness = torch.zeros(len(middles), len(middles), len(self.phrases))
        for number in range(CELLS_A_SIDE**2):
            if number % CELLS_A_SCREEN == 0:
                image, icons = rng.choice(self.screens)
                screenshot = load_image(image)
            anchor, (top, left) = rng.choice(icons), (side * n for n in divmod(number, CELLS_A_SIDE))
            cell, length = Window(left, top, left + side, top + side), rng.uniform(*CELL_SIDES) * anchor.pixel_ratio
            box = [value + sign * length / 10 for sign in (-1, 1) for value in anchor.centre]
            window = random_window(Window.whole(screenshot.size), box, (length, length), rng)
            mosaic.paste(screenshot.crop(window).resize(cell.size, Image.Resampling.BICUBIC), cell[:2])
            for icon in icons:
                if all(0.03 < share < 0.97 for share in window.to_unit(icon.centre)):
                    place = cell.to_screen(window.to_unit(icon.centre))
                    across, down = ((1 - (middles - value).abs() / self.patch).clamp(min=0) for value in place)
                    nearness[:, :, icon.kind] += torch.outer(down, across).sqrt()
        return mosaic, nearness.flatten(0, 1).clamp(max=1)
