"""Where a model's reasoning ends and its final answer begins."""

import re

TAG = r"(?:think|thinking|grounding_think)"
OPENING, CLOSING = re.compile(f"<{TAG}>"), re.compile(f"</{TAG}>")
ANY_TAG = re.compile(f"</?(?:{TAG}|answer)>")
# UI-TARS and other agents mark their reasoning with line labels instead of tags.
LABELLED = re.compile(r"\s*Thought:(.*?)(?:^[^\S\n]*+Action:(.*))?\Z", re.DOTALL | re.MULTILINE)


def thought_end(text: str) -> int | None:
    """Where the last closing tag or label starts: 0 if there is no reasoning, None if it has not ended."""
    end = max((closing.start() for closing in CLOSING.finditer(text)), default=0)
    if OPENING.search(text, end):
        return None
    if not end and (labelled := LABELLED.match(text)):
        return None if labelled[2] is None else labelled.end(1)
    return end


def split_reasoning(text: str) -> tuple[str, str | None]:
    """The reasoning, and the final answer, or None if the model never got to one."""
    end = thought_end(text)
    if end is None:
        return _plain(text), None
    before, tag, answer = text[end:].rpartition("<answer>")
    return _plain(text[:end] + before), answer.partition("</answer>")[0] if tag else ANY_TAG.sub("", answer)


def _plain(reasoning: str) -> str:
    return ANY_TAG.sub("", reasoning).strip().removeprefix("Thought:").strip()
