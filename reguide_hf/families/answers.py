"""From a model's words to the numbers of its final answer, still in the model's own frame."""

import re

from ..screen import Point, Status, centre_of

NUMBER = r"-?\d{1,6}(?:\.\d{1,20})?"
PAIR = rf"({NUMBER})\s*,\s*({NUMBER})"
COORDINATES = re.compile(rf"[(\[]\s*{PAIR}(?:\s*,\s*{PAIR})?\s*[)\]]")
REFUSAL = re.compile(r"\b(none|not (found|visible|present))\b", re.IGNORECASE)


def read_answer(text: str) -> tuple[Status, Point | None, str]:
    """The status, the point and the reasoning. A box gives its centre; numbers in the reasoning are ignored."""
    thought, _, final = text.rpartition("</think>")
    if "<think>" in final:  # cut off while thinking
        return "unreadable", None, final.partition("<think>")[2].strip()
    reasoning = thought.replace("<think>", "").strip()
    match = COORDINATES.search(final.rpartition("<answer>")[2])
    if match is None:
        return "not_found" if REFUSAL.search(final) else "unreadable", None, reasoning
    numbers = [float(number) for number in match.groups() if number]
    if set(numbers) == {-1}:
        return "not_found", None, reasoning
    return "found", centre_of(numbers) if len(numbers) == 4 else (numbers[0], numbers[1]), reasoning
