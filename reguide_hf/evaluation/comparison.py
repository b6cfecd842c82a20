"""Runs side by side, each tested against the first on the rows that all of them have finished."""

import math
import os
from collections import Counter
from collections.abc import Sequence

from ..data.records import Record
from .agents.runner import summarise_steps
from .log import RunFolder
from .runner import costs
from .scoring import FAILED, Scores, summarise
from .statistics import mcnemar_p, paired_interval
from .tables import AGENT_FIGURES, Table, in_published_order, percent


def compare_runs(runs: Sequence[str | os.PathLike[str]]) -> list[Scores]:
    """Each run's scores on the shared rows. All but the first have `versus_first`, with McNemar's exact test."""
    if len(runs) < 2:
        raise ValueError("Give two run folders or more. For one, use `reguide score`.")
    folders = [RunFolder(run) for run in runs]
    descriptions = [folder.description() for folder in folders]
    suite, *other_suites = {description["settings"].get("suite") for description in descriptions}
    if other_suites:
        raise ValueError("These runs are of different suites, so their rows cannot be paired.")
    finished = [
        {
            line["id"]: line | {"trace": None}
            for line in (f.steps if suite else f.predictions)
            if line["status"] != FAILED
        }
        for f in folders
    ]
    shared = [id_ for id_ in finished[0] if all(id_ in lines for lines in finished)]
    if not shared:
        raise ValueError("These runs have no finished row in common. Compare runs on the same data.")

    compared: list[Scores] = []
    for folder, description, lines in zip(folders, descriptions, finished, strict=True):
        if other := next((id_ for id_ in shared if not _same_target(finished[0][id_], lines[id_])), None):
            raise ValueError(
                f"Row {other!r} is not the same in {folders[0].path} and {folder.path}. Use the same data."
            )
        rows = [lines[id_] for id_ in shared]
        scores = summarise_steps(rows, suite) if suite else summarise(rows, description["benchmark"])
        scores |= costs(folder) | {"run": str(folder.path), "left_out": description["rows"] - len(shared)}
        scores["settings"] = description["settings"]
        if compared:
            pairs = Counter((finished[0][id_]["correct"], lines[id_]["correct"]) for id_ in shared)
            gained, lost = pairs[False, True], pairs[True, False]
            scores["versus_first"] = {
                "difference": (gained - lost) / len(shared),
                "interval": paired_interval(gained, lost, len(shared)),
                "gained": gained,
                "lost": lost,
                "p_value": mcnemar_p(gained, lost),
            }
        compared.append(scores)
    return compared


def comparison_table(compared: list[Scores]) -> Table:
    cells = in_published_order(compared[0]["breakdown"].get("cells", []))
    columns = []
    for scores in compared:
        column = {"": scores["run"], "Model": scores["settings"]["model"], "Search": scores["settings"].get("search")}
        column |= {cell: percent(scores["breakdown"].get("cells", {}).get(cell, {}).get("accuracy")) for cell in cells}
        figures = AGENT_FIGURES if "headline" in scores else {"macro_accuracy": "Macro", "accuracy": "Accuracy"}
        column |= {title: percent(scores[name]) for name, title in figures.items() if scores.get(name) is not None}
        column |= {"Unanswered": scores["unanswered"], "Rows left out": scores["left_out"]}
        if cost := scores["per_row"]:
            column |= {"Seconds a row": f"{cost['seconds']:.2f}", "Tokens a row": f"{cost['tokens']:.0f}"}
        if test := scores.get("versus_first"):
            column |= {
                "Difference from the first": f"{100 * test['difference']:+.1f}",
                "Its 95% interval": " to ".join(map(percent, test["interval"])),
                "Rows gained, lost": f"{test['gained']}, {test['lost']}",
                "p (McNemar, exact)": f"{test['p_value']:.3g}",
            }
        columns.append(column)
    names = dict.fromkeys(name for column in reversed(columns) for name in column)
    rows = [[name, *("-" if column.get(name) is None else str(column[name]) for column in columns)] for name in names]
    return Table(f"On the {compared[0]['total']} rows that every run has finished (%)", rows)


def _same_target(one: Record, other: Record) -> bool:
    """To within a pixel, since some copies of a benchmark store shares."""
    box, other_box = one.get("box_xyxy"), other.get("box_xyxy")
    return math.dist(box, other_box) <= 1 if box and other_box else box == other_box
