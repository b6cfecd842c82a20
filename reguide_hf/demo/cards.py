"""A search's progress or result as HTML. Its pictures are inline, so none of them is stored or has an address."""

import inspect
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from ..pipeline import Result
from ..screen import Point, Window, centre_of
from ..screen.drawing import draw, draw_density, jpeg_url
from ..search import SEARCHES

OVERVIEW_SIDE, CLOSE_UP_SIDE, STEP_SIDE = 1100, 560, 280
DENSITY_SIGMA = 0.025
"""As a share of the close-up's longer side. It is chosen for the eye, and is not the vote's bandwidth."""

_TEMPLATE = Path(__file__).with_name("cards.html.jinja").read_text(encoding="utf-8")
parts: Any = jinja2.Environment(autoescape=True).from_string(_TEMPLATE).module


def card(screenshot: Image.Image, search: str, result: Result) -> str:
    views = result["trace"]["views"]
    samples = _samples(views)
    pictures = {"overview": _marked(screenshot, Window.whole(screenshot.size), OVERVIEW_SIDE, views, result["point"])}
    if samples:
        frame = _frame_around(samples, Window.whole(screenshot.size))
        pictures["samples"] = _marked(screenshot, frame, CLOSE_UP_SIDE, views, result["point"], windows=False)
        plain = _cut(screenshot, frame, CLOSE_UP_SIDE)
        spots = [_onto(plain, frame, sample) for sample in samples]
        pictures["density"] = jpeg_url(draw_density(plain, spots, DENSITY_SIGMA * CLOSE_UP_SIDE))
    about = (inspect.getmodule(SEARCHES[search]).__doc__ or "").partition("\n")[0]
    html: str = parts.card(search, about, result, pictures, [_step(screenshot, view) for view in views])
    return html


def _step(screenshot: Image.Image, view: dict[str, Any]) -> dict[str, Any]:
    window = Window(*view["window"])
    return {
        "picture": _marked(screenshot, window, STEP_SIDE, [view], None, windows=False),
        "size": window.size,
        "seconds": view["seconds"],
        "statuses": Counter(answer["status"] for answer in view["answers"]),
        "texts": Counter(answer["text"] for answer in view["answers"]).most_common(),
    }


def _samples(views: Sequence[dict[str, Any]]) -> list[Point]:
    return [answer["point"] for view in views for answer in view["answers"] if answer["point"]]


def _frame_around(points: Sequence[Point], screen: Window) -> Window:
    """Twice as wide as high where the screen allows, with a margin."""
    xs, ys = zip(*points, strict=True)
    width = max(1.4 * (max(xs) - min(xs)), 2.8 * (max(ys) - min(ys)), max(screen.size) / 4)
    return screen.around(centre_of((min(xs), min(ys), max(xs), max(ys))), (width, width / 2))


def _marked(
    screenshot: Image.Image,
    frame: Window,
    side: int,
    views: Sequence[dict[str, Any]],
    point: Point | None,
    windows: bool = True,
) -> str:
    """Scaled first and drawn on afterwards, so that the marks have one size whatever the screenshot's."""
    picture = _cut(screenshot, frame, side)
    moved = [
        {
            "window": (*_onto(picture, frame, view["window"][:2]), *_onto(picture, frame, view["window"][2:])),
            "answers": [{"point": _onto(picture, frame, sample)} for sample in _samples([view])],
        }
        for view in views
    ]
    result = {"point": point and _onto(picture, frame, point), "trace": {"views": moved}}
    return jpeg_url(draw(picture, result, windows=windows))


def _cut(screenshot: Image.Image, frame: Window, side: int) -> Image.Image:
    width, height = (max(1, round(length * side / max(frame.size))) for length in frame.size)
    return screenshot.resize((width, height), Image.Resampling.LANCZOS, frame, reducing_gap=2)


def _onto(picture: Image.Image, frame: Window, point: Point) -> Point:
    return Window.whole(picture.size).to_screen(frame.to_unit(point))
