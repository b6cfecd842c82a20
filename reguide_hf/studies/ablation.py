"""Runs the chosen studies on a model, and writes each one's table, figures and plot."""

import json
import os
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..checks import check_choice
from ..data.records import Record
from ..data.rows import load_rows
from ..evaluation.examples import Examples
from ..files import save_figure, write_json, write_text
from ..loading import load
from . import tuning
from .catalogue import GIVEN, STUDIES, Arm, Study
from .replay import digest
from .report import markdown
from .trials import Trial, model_digest, run_trials
from .verdicts import judge

if TYPE_CHECKING:
    from .budgets import Budget

NAMES = [*STUDIES, "tuning"]
STORE, SUBJECT = "answers.sqlite", "subject.json"


def ablate(
    data: Any,
    ground: Any,
    out: str | os.PathLike[str],
    studies: Sequence[str] = NAMES,
    *,
    name: str | None = None,
    budget: "Budget | None" = None,
    development: Any = None,
    grid: tuning.Grid | None = None,
    compare: Sequence[str] = (),
    load_options: Mapping[str, Any] | None = None,
) -> dict[str, Record]:
    """Write `STUDY.md`, `STUDY.json` and `STUDY.png` to `out`, and return each study's result. A rerun continues.

    Args:
        data: The rows that are reported: anything that `load_rows` takes, or the rows that it returns.
        ground: A pipeline, from `reguide_hf.load`. Training starts from its checkpoint.
        name: What the tables call the data.
        budget: For the studies that train. Without one they are skipped.
        development: The rows on which `tuning` chooses. Without them it is skipped.
        grid: For `tuning`: for a search's name, the values to try in place of the usual ones for some settings.
        compare: Searches that `tuning` sets beside the tuned ones, as they are.
        load_options: For loading the trained models, such as `device`.
    """
    for study in studies:
        check_choice("study", study, *NAMES)
    folder, examples = Path(out).expanduser(), _examples(data)
    check_folder(folder)
    results: dict[str, Record] = {}
    chosen = {study: STUDIES[study] for study in STUDIES if study in studies}
    for study in [study for study in chosen if budget is None and chosen[study].models != [GIVEN]]:
        results[study] = {"title": chosen.pop(study).title, "skipped": "it trains models. Give a recipe (--recipe)."}
    tunes = "tuning" in studies and development is not None
    if "tuning" in studies and not tunes:
        results["tuning"] = {"title": tuning.TITLE, "skipped": "it needs development rows (--dev)."}

    # Mistakes are reported now, and not hours into the run.
    trained = list(dict.fromkeys(model for study in chosen.values() for model in study.models if model != GIVEN))
    inputs = _training_inputs(ground, budget, trained, examples) if budget and trained else ""
    grid_arms = tuning.grid_arms(grid or {})
    for arm in (*grid_arms, *map(Arm, compare)):
        _search(ground, arm)
    if tunes:
        _check_apart(examples, development := _examples(development), "development")
    from .pictures import draw_study

    folder.mkdir(parents=True, exist_ok=True)
    name = name or (os.fspath(data) if isinstance(data, str | os.PathLike) else "rows")
    seed = ground.call_defaults.get("seed") or 0
    _claim(folder, {"model": model_digest(ground), "rows": _rows_digest(examples), "seed": seed})
    extras: dict[str, Record] = {}
    done: dict[str, dict[Any, Trial]] = {}
    with closing(sqlite3.connect(folder / STORE)) as store:
        if tunes:
            searches = [_search(ground, arm) for arm in grid_arms]
            tried = run_trials(ground, development, searches, store, seed, "Tuning")
            chosen["tuning"], record = tuning.tuned_study(grid_arms, [tried[search] for search in searches], compare)
            extras["tuning"] = {"tuning": record}
        for model in (GIVEN, *trained):
            searches = [
                _search(ground, a) for study in chosen.values() for a in study.arms.values() if a.model == model
            ]
            if not searches:
                continue
            runner = ground
            if budget and model != GIVEN:
                runner = load(budget.train(model, ground.name, folder / "models", inputs), **(load_options or {}))
            done[model] = run_trials(runner, examples, searches, store, seed, f"The {model} model")
            for study in [study for study in chosen if study not in results and {*chosen[study].models} <= {*done}]:
                result = _result(ground, chosen[study], done, budget) | {"data": name, "seed": seed}
                results[study] = result = result | extras.get(study, {})
                write_json(folder / f"{study}.json", result)
                write_text(folder / f"{study}.md", f"{markdown(result)}\n![]({study}.png)\n")
                save_figure(draw_study(result), folder / f"{study}.png")
    return {study: results[study] for study in studies}


def check_folder(folder: Path) -> None:
    files = (folder / f"{study}.{kind}" for study in NAMES for kind in ("md", "json", "png"))
    if not (folder / STORE).exists() and (taken := next(filter(Path.exists, files), None)):
        raise FileExistsError(f"{taken} would be overwritten. Choose another --out folder.")


def _claim(folder: Path, subject: Record) -> None:
    """All the tables of a folder are of one model and one set of rows."""
    before = json.loads((folder / SUBJECT).read_bytes()) if (folder / SUBJECT).exists() else subject
    if changed := [name for name in subject if before[name] != subject[name]]:
        raise ValueError(f"{folder} holds studies with other {' and '.join(changed)}. Choose another --out folder.")
    write_json(folder / SUBJECT, subject)


def _rows_digest(examples: Examples) -> str:
    return digest([row | {"image": None} for row in examples])


def _search(ground: Any, arm: Arm) -> Any:
    """Trained models are searched with the given model's settings, so that only the training differs."""
    return ground.search_for(arm.search, **arm.settings)


def _result(ground: Any, study: Study, done: Mapping[str, Mapping[Any, Trial]], budget: "Budget | None") -> Record:
    result = judge(study, {label: done[arm.model][_search(ground, arm)] for label, arm in study.arms.items()})
    for figures, arm in zip(result["arms"], study.arms.values(), strict=True):
        figures |= {"model": arm.model, "search": arm.search, "search_settings": asdict(_search(ground, arm))}
    if budget and study.models != [GIVEN]:
        result["training"] = {"recipe": budget.recipe.path.stem, "steps": budget.steps, "rows": budget.rows}
    return result | {"model": ground.name}


def _examples(data: Any) -> Examples:
    examples = Examples(load_rows(data) if isinstance(data, str | os.PathLike) else data)
    if not len(examples):
        raise ValueError("There are no rows.")
    for positions in examples.screens:
        if examples.facts(positions[0])["image_sha256"] is None:
            raise FileNotFoundError(
                f"The image {examples.image(positions[0])!r} is not there. Give the images' folder as --image-root."
            )
    return examples


def _training_inputs(ground: Any, budget: "Budget", models: list[str], reported: Examples) -> str:
    if ground.endpoint:
        raise ValueError("Training needs the weights. Leave out --endpoint, or --recipe.")
    budget.check_enough_for(models)
    tables = [_examples(rows) for rows in budget.training_rows()]
    for table in tables:
        _check_apart(reported, table, "training")
        if len(table) < budget.rows:
            raise ValueError(f"The budget is {budget.rows} rows, and the recipe has {len(table)}. Lower --train-rows.")
    return digest([model_digest(ground), sorted(map(_rows_digest, tables))])


def _check_apart(reported: Examples, other: Examples, kind: str) -> None:
    screens = {other.facts(positions[0])["image_sha256"] for positions in other.screens}
    for row in (reported.facts(positions[0]) for positions in reported.screens):
        if row["image_sha256"] in screens:
            raise ValueError(
                f"The screenshot of row {row['id']} is also among the {kind} rows, which would flatter the result. "
                "Split the rows by screenshot."
            )
