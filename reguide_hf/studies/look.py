"""A local model's greedy answer on one view, which the analyses take apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

from ..grounding import read_completion
from ..queries import make_query
from ..sampling import Completion, Request
from ..screen import Framing, ImageSource, load_image
from ..search import Answer


@dataclass(frozen=True)
class Look:
    screenshot: Image.Image
    framing: Framing
    request: Request
    completion: Completion
    answer: Answer


def greedy_look(ground: Any, image: ImageSource, instruction: str, region: Sequence[float] | None) -> Look:
    if ground.endpoint:
        raise ValueError("A server shows neither likelihoods nor attention. Load the model without endpoint=.")
    query = make_query(load_image(image), instruction, region, seed=0)
    framing = ground.family.framing(query.region)
    request = Request(framing.cut(query.screenshot), query.instruction, 1, 0.0, query.seed, ground.max_new_tokens)
    ((completion,),) = ground.sampler.sample([request])
    return Look(query.screenshot, framing, request, completion, read_completion(completion, ground.family, framing))
