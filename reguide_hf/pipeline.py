"""The `gui-grounding` pipeline: joins a search to a sampler."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForImageTextToText, Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from .families import Family, get_family
from .grounding import Query, Run, run_searches
from .hub.checkpoints import DEFAULT_MODEL, family_of, save_checkpoint
from .queries import make_query
from .sampling import Request
from .sampling.local import local_sampler
from .screen import ImageSource, cut_view, load_image
from .search import make_search
from .search.base import check_number, check_sampling

TASK = "gui-grounding"
Result = dict[str, Any]

_SINGLE_INPUTS = (Mapping, str, bytes, np.ndarray)
_CALL_OPTIONS = ("region", "seed", "return_trace", "max_new_tokens")
# What transformers.pipeline passes on besides the caller's own options.
_BASE_OPTIONS = (
    *("tokenizer", "image_processor", "task", "device", "dtype", "torch_dtype"),
    *("batch_size", "num_workers", "local_files_only"),
)


class ReGUIDEGroundingPipeline(Pipeline):
    """A screenshot and a phrase in, the pixel to click out.

    >>> ground = reguide_hf.load("mini")
    >>> ground("shot.png", "the Save button")["point"]

    Args:
        family: The checkpoint's prompt and frame, by name or as a `Family`. By default the one saved with it.
        max_pixels: The most pixels the model sees in one view. Larger views are shrunk.
        search: The default search. Other keywords are its settings, or defaults for a call's options.
        cache_bytes: Encoded views are kept between calls up to this size.
    """

    _load_processor = True
    _load_tokenizer = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False

    def __init__(
        self,
        model: Any,
        processor: Any = None,
        *,
        family: str | Family | None = None,
        max_pixels: int | None = None,
        search: str | None = None,
        cache_bytes: int = 2**30,
        **options: Any,
    ) -> None:
        if processor is None:
            raise ValueError(
                "A model object needs its processor too: pass processor=AutoProcessor.from_pretrained(...)."
            )
        check_number("cache_bytes", cache_bytes, 0)
        base_options = {name: options.pop(name) for name in _BASE_OPTIONS if name in options}
        base_options.pop("local_files_only", None)
        self._call_defaults = {name: options.pop(name) for name in _CALL_OPTIONS if name in options}
        chosen = _customised(family_of(model) if family is None else get_family(family), max_pixels, search, options)
        self.sampler = local_sampler(model.eval(), processor, chosen, cache_bytes)
        super().__init__(model, processor=self.sampler.prompter.processor, **{"task": TASK, **base_options})

    @property
    def family(self) -> Family:
        return self.sampler.family

    def __call__(
        self,
        image: Any,
        instruction: str | Sequence[str] | None = None,
        *,
        batch_size: int | None = None,
        num_workers: int | None = None,
        **options: Any,
    ) -> Any:
        """Ground one instruction or a list of them on an image, or ground rows of `image` and `instruction`.

        A list or tuple gives a list. A data set or any other iterable gives a lazy iterator.

        Args:
            batch_size: How many rows are searched together. A list of instructions always is.
            num_workers: Accepted as by every pipeline. Images are decoded in this process.
            **options: `search` and its settings, `region` ([x1, y1, x2, y2]), `seed`, `max_new_tokens`, `return_trace`.

        Returns:
            For each instruction: `point` (pixels of the upright screenshot, or None), `normalized` (0-1), `status`
            (`found`, `not_found` or `unreadable`), `agreement` and `reasoning`.
        """
        reading, running, reporting = self._sanitize_parameters(**{**self._call_defaults, **options})
        batch_size = (self._batch_size or 1) if batch_size is None else batch_size
        check_number("batch_size", batch_size, 1, whole=True)

        def results(queries: Iterator[Query], size: int) -> Iterator[Result]:
            while batch := list(itertools.islice(queries, size)):
                yield from (self.postprocess(run, **reporting) for run in self._forward(batch, **running))

        if isinstance(instruction, list | tuple):
            screenshot = load_image(image)
            queries = [make_query(screenshot, text, **reading) for text in instruction]
            return list(results(iter(queries), len(queries)))
        inputs = image if instruction is None else {"image": image, "instruction": instruction}
        many = isinstance(inputs, Iterable | torch.utils.data.Dataset) and not isinstance(inputs, _SINGLE_INPUTS)
        lazy = results((self.preprocess(row, **reading) for row in (inputs if many else [inputs])), batch_size)
        return list(lazy) if isinstance(inputs, list | tuple) else lazy if many else next(lazy)

    def sample(
        self,
        image: ImageSource,
        instruction: str,
        samples: int = 16,
        temperature: float = 1.0,
        max_new_tokens: int = 64,
        min_new_tokens: int = 0,
        seed: int | None = None,
    ) -> list[str]:
        """The model's raw answers on the whole screenshot, with no search. Temperature 0 is greedy."""
        check_sampling(samples, temperature)
        check_number("max_new_tokens", max_new_tokens, 1, whole=True)
        check_number("min_new_tokens", min_new_tokens, 0, max_new_tokens, whole=True)
        query = make_query(
            load_image(image), instruction, seed=self._call_defaults.get("seed") if seed is None else seed
        )
        view = cut_view(query.screenshot, query.region, self.family.seen_size(query.region.size))
        request = Request(
            view, query.instruction, samples, temperature, query.seed, max_new_tokens, min_new_tokens, stop_early=False
        )
        return [completion.text for completion in self.sampler.sample([request])[0]]

    def save_pretrained(self, save_directory: str | os.PathLike[str], **options: Any) -> None:
        """Write merged weights, the whole processor and the grounding settings."""
        save_checkpoint(self.model, self.processor, self.family, Path(save_directory), **options)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        reading = {name: options.pop(name, None) for name in ("region", "seed")}
        reporting = {"return_trace": options.pop("return_trace", False)}
        max_new_tokens = options.pop("max_new_tokens", self.family.max_new_tokens)
        check_number("max_new_tokens", max_new_tokens, 1, whole=True)
        name = options.pop("search", None) or self.family.search
        search = make_search(name, **{**self.family.search_settings.get(name, {}), **options})
        return reading, {"search": search, "max_new_tokens": max_new_tokens}, reporting

    def preprocess(self, input_: Any, **reading: Any) -> Any:
        if not isinstance(input_, Mapping) or not {"image", "instruction"} <= input_.keys():
            found = f"the keys {list(input_)}" if isinstance(input_, Mapping) else f"only a {type(input_).__name__}"
            raise TypeError(f'Pass an image and an instruction, or rows with "image" and "instruction"; got {found}.')
        return make_query(load_image(input_["image"]), input_["instruction"], **reading)

    def _forward(self, input_tensors: Any, **running: Any) -> Any:
        return run_searches(input_tensors, sampler=self.sampler, **running)

    def postprocess(self, model_outputs: Any, return_trace: bool = False, **_: Any) -> Result:
        run: Run = model_outputs
        outcome, region, (width, height) = run.outcome, run.query.region, run.query.screenshot.size
        # A window's right and bottom edges are the first pixels outside it.
        point = outcome.point and [
            round(min(outcome.point[0], region.right - 1.0), 2),
            round(min(outcome.point[1], region.bottom - 1.0), 2),
        ]
        result = {
            "point": point,
            "normalized": point and [point[0] / width, point[1] / height],
            "status": outcome.status,
            "agreement": outcome.agreement,
            "reasoning": outcome.reasoning,
        }
        if return_trace:
            result["trace"] = {"size": [width, height], "seconds": run.seconds, "views": run.views}
        return result


def _customised(family: Family, max_pixels: int | None, search: str | None, settings: dict[str, Any]) -> Family:
    """The family with the choices made at loading, which a checkpoint then saves."""
    if max_pixels is not None:
        check_number("max_pixels", max_pixels, 1024, whole=True)
    search = search or family.search
    settings = {**family.search_settings.get(search, {}), **settings}
    make_search(search, **settings)
    searches = {**family.search_settings, search: settings} if settings else family.search_settings
    return replace(family, max_pixels=max_pixels or family.max_pixels, search=search, search_settings=searches)


PIPELINE_REGISTRY.register_pipeline(
    TASK,
    pipeline_class=ReGUIDEGroundingPipeline,
    pt_model=AutoModelForImageTextToText,
    default={"model": (DEFAULT_MODEL, "main")},
    type="multimodal",
)
