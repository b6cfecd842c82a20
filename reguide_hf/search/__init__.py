"""Search strategies. A search asks for views, receives points and ends with one; it never touches a model."""

import dataclasses
from typing import Any

from ..checks import check_choice
from .adaptive import Adaptive
from .base import Answer, Outcome, Search, Steps, View
from .greedy import Greedy
from .narrowing import Narrowing
from .reguide import ReGUIDE
from .scan import Scan
from .zoom import Zoom

SEARCHES: dict[str, Any] = {
    "greedy": Greedy,
    "reguide": ReGUIDE,
    "narrowing": Narrowing,
    "zoom": Zoom,
    "scan": Scan,
    "adaptive": Adaptive,
}


def make_search(name: str, /, **settings: Any) -> Search:
    check_choice("search", name, *SEARCHES)
    known = [field.name for field in dataclasses.fields(SEARCHES[name])]
    if unknown := [setting for setting in settings if setting not in known]:
        raise ValueError(
            f"{unknown[0]!r} is not an option, nor a setting of the {name} search, "
            f"which takes {', '.join(known) or 'none'}."
        )
    search: Search = SEARCHES[name](**settings)
    return search


__all__ = ["SEARCHES", "Answer", "Outcome", "Search", "Steps", "View", "make_search"]
