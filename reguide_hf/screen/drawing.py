"""A result drawn on its screenshot."""

from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image, ImageDraw

from .images import ImageSource, load_image

WINDOW, IDLE_WINDOW, SAMPLE, POINT = (0, 114, 178, 255), (120, 120, 120, 70), (255, 170, 0, 200), (213, 30, 50, 255)


def draw(image: ImageSource, results: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Image.Image:
    """A copy of the screenshot with each result's point as a red ring, numbered if there are several.

    Results made with `return_trace=True` also show their samples (amber) and windows (blue, or grey where nothing
    was found).
    """
    results = [results] if isinstance(results, Mapping) else results
    picture = load_image(image)
    pen = ImageDraw.Draw(picture, "RGBA")
    line = max(2, round(min(picture.size) / 400))
    views = [view for result in results for view in result.get("trace", {}).get("views", [])]
    for view in views:
        left, top, right, bottom = view["window"]
        found = any(answer["point"] for answer in view["answers"])
        pen.rectangle((left, top, right - 1, bottom - 1), outline=WINDOW if found else IDLE_WINDOW, width=line)
    for answer in (answer for view in views for answer in view["answers"] if answer["point"]):
        pen.circle(answer["point"], 1.5 * line, fill=SAMPLE)
    for number, result in enumerate(results, 1):
        if point := result["point"]:
            pen.circle(point, 9 * line, outline="white", width=3 * line)
            pen.circle(point, 8 * line, outline=POINT, width=line + 1)
            pen.circle(point, line, fill=POINT)
            if len(results) > 1:
                beside = (point[0] + 10 * line, point[1])
                pen.text(
                    beside, str(number), POINT, anchor="lm", font_size=9 * line, stroke_width=line, stroke_fill="white"
                )
    return picture
