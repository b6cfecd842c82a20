"""A sampler that answers each distinct request once, and keeps the answers on disk."""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..sampling import Completion, Request, Sampler


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


class ReplayingSampler:
    """A request for fewer samples gets the first of those drawn, and one for more has only the rest drawn.

    Args:
        model: A digest of whatever decides the answers besides the request.
        views_at_once: Answers are stored after every so many views, which is the most that an interruption loses.
    """

    def __init__(self, sampler: Sampler, store: sqlite3.Connection, model: str, views_at_once: int) -> None:
        self.sampler, self.family = sampler, sampler.family
        self.store, self.model, self.views_at_once = store, model, views_at_once
        store.execute("CREATE TABLE IF NOT EXISTS answers (request TEXT PRIMARY KEY, completions TEXT)")

    def sample(self, requests: Sequence[Request]) -> list[list[Completion]]:
        views = {id(request.view): request.view for request in requests}
        pixels = {key: (view.size, hashlib.sha256(view.tobytes()).hexdigest()) for key, view in views.items()}
        keys = [self._key(request, pixels[id(request.view)]) for request in requests]
        largest = dict(sorted(zip(keys, requests, strict=True), key=lambda pair: pair[1].samples))
        drawn = {key: self._stored(key) for key in largest}

        by_view: dict[Any, dict[str, Request]] = defaultdict(dict)
        for key, request in largest.items():
            if (known := len(drawn[key])) < request.samples:
                seed = (request.seed + known) % 2**31  # the same one would repeat the known samples
                by_view[pixels[id(request.view)]][key] = replace(request, samples=request.samples - known, seed=seed)
        groups = list(by_view.values())
        for start in range(0, len(groups), self.views_at_once):
            asked = {key: ask for group in groups[start : start + self.views_at_once] for key, ask in group.items()}
            replies = self.sampler.sample(list(asked.values()))
            with self.store:
                for key, completions in zip(asked, replies, strict=True):
                    drawn[key] += completions
                    fields = [[one.text, one.tokens, one.logprob, one.cut_off] for one in drawn[key]]
                    self.store.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", (key, json.dumps(fields)))
        return [drawn[key][: request.samples] for key, request in zip(keys, requests, strict=True)]

    def _key(self, request: Request, pixels: Any) -> str:
        # The seed keeps two looks of one search independent, even when the crop is the whole of a small screen.
        sampling = [float(request.temperature), request.seed] if request.temperature else None
        ending = [request.max_new_tokens, request.min_new_tokens, request.stop_early]
        return digest([self.model, pixels, request.instruction, sampling, ending])

    def _stored(self, key: str) -> list[Completion]:
        found = self.store.execute("SELECT completions FROM answers WHERE request = ?", (key,)).fetchone()
        return [Completion(*fields) for fields in json.loads(found[0])] if found else []
