"""From a model's words to the numbers of its final answer, still in the model's own frame.

Patterns are used, not a JSON parser, because real models drop and double their brackets and quotes. Models also loop,
so every pattern takes linear time: repeats give nothing back (`++`, `*+`), and none runs on over its own opening.
"""

import re
import unicodedata

from ..screen import Point, Status, centre_of
from .reasoning import split_reasoning

NUMBER = r"-?(?:\d++\.\d++|\.\d++|\d++)(?!\w|\.\d)"
VALUE = rf"""["']?{NUMBER}["']?"""
NUMBERS = rf"{VALUE}(?:(?:\s*+,\s*+|\s++){VALUE})++"
GROUP = rf"[(\[]\s*+{NUMBERS}\s*+,?\s*+[)\]]"
ASSIGNS = r"""["']?\s*+[:=]\s*+"""
PADDING = r"""[\s"'(\[]*+"""

# Free text that names the target. It may hold anything, numbers included.
LABELS = re.compile(
    rf"""\b(?:label|text|text_content|description|name|alt|content|thought|reasoning){ASSIGNS}"""
    r"""(?:"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
    r"|<ref>(?:(?!<ref>).)*?</ref>|<\|object_ref_start\|>(?:(?!<\|object_ref_start).)*?<\|object_ref_end\|>"
)
KEY = r"(?P<key>point_2d|bbox_2d|point|bbox|box|start_box|coordinates?|position)"
KEYED = re.compile(
    rf"""(?:\b{KEY}(?:["']\s*:|\s*=|>)|"x"\s*:(?=[\s\[]*+{NUMBERS}))"""
    rf"{PADDING}(?:<\|?[a-z_]++\|?>{PADDING}){{0,4}}"
    rf"""(?P<numbers>{NUMBERS})(?:\s*[)\]]\s*,\s*[(\[]\s*(?P<more>{NUMBERS}))?\s*+,?\s*+(?=[)\]}}<]|\Z)"""
)
NAMED = re.compile(rf"\b([xy][12]?){ASSIGNS}({VALUE})")
BARE = re.compile(rf"{GROUP}(?:\s*,\s*{GROUP})*+|\A\s*+{NUMBERS}\s*+\Z")
UNFINISHED = re.compile(r"\s*+,\s*+[(\[]")
REFUSAL = re.compile(
    r"\b(?:none|null|infeasible|no such|not (?:be )?(?:found|visible|present|exist)|(?:cannot|can't|unable to) "
    r"""(?:find|locate|see))\b|\A[\s`]*+(?:json)?\s*\[\s*\][\s`]*\Z|"status"\s*:\s*"failure["]""",
    re.IGNORECASE,
)
MARKUP = re.compile(r"<[^<>]*>|\W|^Action:")


def read_answer(text: str) -> tuple[Status, Point | None, str]:
    """The status, the point and the reasoning. A box gives its centre; numbers in the reasoning are ignored."""
    reasoning, final = split_reasoning(text)
    if final is None:
        return "unreadable", None, reasoning
    final = LABELS.sub("", unicodedata.normalize("NFKC", final)).replace('\\"', '"')
    numbers = _keyed(final) or _unkeyed(final)
    if len(numbers) not in {2, 4}:
        return "not_found" if REFUSAL.search(final) else "unreadable", None, reasoning
    if set(numbers) == {-1} or numbers == [0] * 4:
        return "not_found", None, reasoning
    return "found", centre_of(numbers) if len(numbers) == 4 else (numbers[0], numbers[1]), reasoning


def _keyed(final: str) -> list[float]:
    """`"point_2d": [x, y]`, `start_box='(x,y)'`, `<box>x1 y1 x2 y2</box>`. Of several, the first is the best."""
    match = KEYED.search(final)
    if match is None:
        return []
    first = _numbers(match["numbers"])
    two_corners = "box" in (match["key"] or "") and len(first) == 2
    return first + _numbers(match["more"] or "") if two_corners else first


def _unkeyed(final: str) -> list[float]:
    """Numbers in brackets, or named x and y. An echo of the instruction may come first, or a remark after."""
    whole = (match for match in BARE.finditer(final) if not UNFINISHED.match(final, match.end()))
    found = [(*match.span(), _bracketed(match[0])) for match in whole]
    if named := list(NAMED.finditer(final)):
        found.append((named[0].start(), named[-1].end(), _named(named, several_points="<points" in final)))
    if not found:
        return []
    found.sort()
    (start, _, first), (_, end, last) = found[0], found[-1]
    if not MARKUP.sub("", final[end:]) or (len(found) == 1 and named):
        return last
    if REFUSAL.search(final, end):  # "Cell (3, 4) is not visible"
        return []
    return first if len(found) == 1 or not MARKUP.sub("", final[:start]) else []


def _bracketed(text: str) -> list[float]:
    """Two pairs are the corners of a box. Any other run of groups is a list, which the first stands for."""
    groups = [_numbers(group) for group in re.findall(NUMBERS, text)]
    return groups[0] + groups[1] if [len(group) for group in groups] == [2, 2] else groups[0]


def _named(matches: list[re.Match[str]], several_points: bool) -> list[float]:
    values = {match[1]: _numbers(match[2])[0] for match in reversed(matches)}
    for names in (["x", "y"], ["x1", "y1"] if several_points else ["x1", "y1", "x2", "y2"]):
        if all(name in values for name in names):
            return [values[name] for name in names]
    return []


def _numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(NUMBER, text)]
