"""Another vote over the samples that a run of the `reguide` search logged. No model is needed."""

from dataclasses import asdict
from typing import Any

from ..data.records import Record
from ..screen import Window
from ..search import Answer, Search, make_search

SETTINGS = ("vote", "bandwidth", "bandwidth_unit", "crop", "samples", "crop_samples")


def revoting_search(settings: Record, changes: Record) -> tuple[Search, Record]:
    """The run's search with `changes`, and the run's settings with them, if its samples are enough to answer it."""
    if settings.get("search") != "reguide" or not settings["search_settings"]["vote"]:
        raise ValueError("Only a run of the reguide search, with its vote on, holds samples to vote on again.")
    if other := [name for name in changes if name not in SETTINGS]:
        raise ValueError(f"Changing {other[0]} needs the model. Without one, choose from {', '.join(SETTINGS)}.")
    before = settings["search_settings"]
    search: Any = make_search("reguide", **{**before, **changes})
    after = asdict(search)
    if not after["vote"] or any(new > old for old, new in zip(_samples(before), _samples(after), strict=True)):
        raise ValueError(f"That needs answers that were not drawn. The log holds {_samples(before)} samples a view.")
    return search, settings | {"search_settings": after, "revoted": True}


def revoted(line: Record, search: Search) -> Record:
    """The search is given the logged answers, so the second window stays where the first run's vote put it."""
    if "trace" not in line:
        return line
    logged = [view["answers"] for view in line["trace"]["views"]]
    screen = Window(*line["trace"]["views"][0]["window"])
    steps = search.run(screen)
    (view,) = next(steps)
    try:
        while True:
            drawn = logged.pop(0)[: view.samples] if logged else []
            answers = [Answer(a["status"], a["point"] and tuple(a["point"]), logprob=a["logprob"]) for a in drawn]
            (view,) = steps.send([answers or [Answer("unreadable")]])
    except StopIteration as end:
        outcome = end.value
    # As in the pipeline, a window's right and bottom edges are the first pixels outside it.
    point = outcome.point and [
        round(min(at, edge - 1.0), 2) for at, edge in zip(outcome.point, screen[2:], strict=True)
    ]
    return line | {"point": point, "status": outcome.status, "agreement": outcome.agreement, "reasoning": ""}


def _samples(settings: Record) -> list[int]:
    return [settings["samples"], (settings["crop_samples"] or settings["samples"]) if settings["crop"] else 0]
