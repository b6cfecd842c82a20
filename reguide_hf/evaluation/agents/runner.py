"""Plans each recorded step, grounds the planned elements as any other rows, and judges the steps."""

import os
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tqdm.auto import tqdm

from ...data.folders import inside
from ...data.records import Record
from ...data.rows import as_dataset
from ..examples import Examples
from ..log import RunFolder
from ..report import publish
from ..runner import Run, costs, error_message
from ..scoring import FAILED, Scores, accuracy_of
from .planner import Planner
from .steps import SUITES, AgentData
from .suite import Suite


def evaluate_agent(data: AgentData, ground: Any, out: str | os.PathLike[str], **options: Any) -> Scores:
    """As `evaluate_model`, for an agent suite. The folder also gets `steps.jsonl`, and a planner's `plans.jsonl`."""
    run = Run(ground, out, **options)
    run.settings |= data.settings
    folder, suite = run.folder, data.suite
    with run.writing(
        {"data": data.title, "benchmark": None, "rows": len(data.steps)}, _queries(data, _plans(data, folder))
    ):
        if data.planner and run.processes.is_main:
            _plan_steps(data, data.planner, folder, run.batch_size)
        run.processes.wait_for_all()
        plans = _plans(data, folder)
        examples = _queries(data, plans)
        run.ground_rows(examples)
        if run.processes.is_main:
            answers = {line["id"]: {name: line[name] for name in ("point", "status")} for line in folder.predictions}
            folder.steps.write(
                verdict(suite, step, plans.get(id_), answers.get(id_)) for id_, step in data.steps.items()
            )
            publish(folder, score_steps(folder), examples)
    return score_steps(folder)


def verdict(suite: Suite, step: Record, plan: Record | None, answer: Record | None) -> Record:
    """A step's line in `steps.jsonl`. Its status is the grounder's, where the grounder was asked."""
    if plan and "error" in plan:
        plan, status = None, FAILED
    else:
        status = "unplanned" if plan is None else answer["status"] if answer and suite.query(step, plan) else "planned"
    judged = suite.judge(step, plan, answer["point"] if answer else None)
    return {"id": step["id"], "task_id": step["task_id"], "status": status, **judged}


def score_steps(folder: RunFolder) -> Scores:
    description = folder.description()
    if not folder.steps.path.exists():
        raise ValueError(f"{folder.path} has not been judged yet. Run `reguide eval` again to finish it.")
    return summarise_steps(folder.steps, description["settings"]["suite"]) | costs(folder)


def summarise_steps(verdicts: Iterable[Record], suite: str) -> Scores:
    verdicts = list(verdicts)
    figures, statuses = SUITES[suite].figures(verdicts), Counter(line["status"] for line in verdicts)
    return {
        "headline": SUITES[suite].HEADLINE,
        **accuracy_of(figures["correct"], figures["total"]),
        **figures,
        "unanswered": statuses["unreadable"] + statuses["not_found"],
        "unplanned": statuses["unplanned"],
        "failed": statuses[FAILED],
        "complete": not statuses[FAILED],
        "breakdown": {},
    }


def _plans(data: AgentData, folder: RunFolder) -> dict[str, Record]:
    return {plan["id"]: plan for plan in folder.plans} if data.planner else data.released


def _queries(data: AgentData, plans: dict[str, Record]) -> Examples:
    rows = []
    for id_, step in data.steps.items():
        if id_ in plans and "error" not in plans[id_] and (row := data.suite.query(step, plans[id_])):
            rows.append(row | {"id": id_, "image": str(inside(data.images, row["image"]))})
    return Examples(as_dataset(rows))


def _plan_steps(data: AgentData, planner: Planner, folder: RunFolder, concurrency: int) -> None:
    folder.plans.tidy()
    done = {plan["id"] for plan in folder.plans if "error" not in plan}

    def plan(step: Record) -> None:
        try:
            made = data.suite.make_plan(step, data.level, data.images, planner)
        except Exception as error:
            made = {"error": error_message(error)}
        folder.plans.append([{"id": step["id"], **made}])

    steps = [step for id_, step in data.steps.items() if id_ not in done]
    pool = ThreadPoolExecutor(concurrency)
    try:
        list(tqdm(pool.map(plan, steps), "Planning", total=len(steps), unit="step"))
    finally:
        pool.shutdown(cancel_futures=True)  # after Ctrl-C, the steps still queued must not be paid for
    folder.plans.tidy()
