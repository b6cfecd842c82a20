"""Runs searches against a sampler. Several searches advance together, so that their views share a batch."""

import random
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from .families import Family
from .sampling import Completion, Request, Sampler
from .screen import Framing, Size, Window
from .screen.framing import Sheet, SheetFraming
from .search import Answer, Outcome, Search, View


@dataclass(frozen=True)
class Query:
    screenshot: Image.Image
    instruction: str
    region: Window
    seed: int


@dataclass
class Run:
    """One query's search, and the record of what it looked at."""

    query: Query
    outcome: Outcome = field(default_factory=lambda: Outcome("unreadable"))
    views: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0


def run_searches(
    queries: Sequence[Query],
    search: Search,
    sampler: Sampler,
    max_new_tokens: int,
    on_view: Callable[[dict[str, Any]], object] | None = None,
) -> list[Run]:
    """`on_view` is called with each view's record as soon as it has been answered."""
    runs = [Run(query) for query in queries]
    steps = [search.run(query.region) for query in queries]
    seeds = [random.Random(query.seed) for query in queries]
    wanted = {index: next(step) for index, step in enumerate(steps)}
    while wanted:
        started = time.perf_counter()
        pixels: dict[tuple[int, Framing], Image.Image] = {}
        requests = []
        for index, views in wanted.items():
            query = queries[index]
            for view in views:
                framing = _framing(view, sampler.family)
                key = (id(query.screenshot), framing)
                if key not in pixels:
                    pixels[key] = framing.cut(query.screenshot)
                seed = seeds[index].getrandbits(31)
                requests.append(
                    Request(pixels[key], query.instruction, view.samples, view.temperature, seed, max_new_tokens)
                )
        replies = iter(sampler.sample(requests))
        seconds_a_view = (time.perf_counter() - started) / len(requests)

        asked, wanted = wanted, {}
        for index, views in asked.items():
            runs[index].seconds += seconds_a_view * len(views)
            answers = []
            for view in views:
                completions, framing = next(replies), _framing(view, sampler.family)
                answers.append([read_completion(completion, sampler.family, framing) for completion in completions])
                runs[index].views.append(_record(view, framing.seen, completions, answers[-1], seconds_a_view))
                if on_view:
                    on_view(runs[index].views[-1])
            try:
                wanted[index] = steps[index].send(answers)
            except StopIteration as end:
                runs[index].outcome = end.value
    if any(_ran_out_of_tokens(run) for run in runs):
        message = f"An answer was cut off at {max_new_tokens} tokens. Raise max_new_tokens= (--max-new-tokens)."
        warnings.warn(message, stacklevel=2)
    return runs


def _framing(view: View, family: Family) -> Framing:
    if view.overview is None:
        return family.framing(view.window, view.size)
    sheet = Sheet(view.window, view.overview, view.size or view.overview.size)
    whole = family.framing(Window.whole(sheet.size))
    return SheetFraming(whole.window, whole.canvas, whole.seen, sheet)


def _ran_out_of_tokens(run: Run) -> bool:
    answers = (answer for view in run.views for answer in view["answers"])
    return run.outcome.status == "unreadable" and any(answer["cut_off"] for answer in answers)


def read_completion(completion: Completion, family: Family, framing: Framing) -> Answer:
    """From a model's words to screen pixels."""
    reading = family.read(completion.text, framing.seen, completion.cut_off)
    point = reading.unit and framing.to_screen(reading.unit)
    if reading.unit and not point:
        return Answer("unreadable", None, reading.reasoning)
    return Answer(reading.status, point, reading.reasoning, completion.logprob)


def _record(
    view: View, seen: Size, completions: list[Completion], answers: list[Answer], seconds: float
) -> dict[str, Any]:
    return {
        "window": list(view.window),
        "seen_size": list(seen),
        "temperature": view.temperature,
        "seconds": seconds,
        "distinct": len({completion.text for completion in completions}),
        "answers": [
            {
                "text": completion.text,
                "status": answer.status,
                "point": answer.point and list(answer.point),
                "logprob": completion.logprob,
                "tokens": completion.tokens,
                "cut_off": completion.cut_off,
            }
            for completion, answer in zip(completions, answers, strict=True)
        ],
    }
