"""A study's figures, and what they say of each claim."""

from collections import Counter
from collections.abc import Mapping

from ..data.records import Record
from ..evaluation.scoring import accuracy_of
from ..evaluation.statistics import mcnemar_p, paired_interval
from .catalogue import Claim, Study
from .trials import Trial

NEGLIGIBLE_GAIN = 0.02
SIGNIFICANT = 0.05


def paired_test(trial: Trial, other: Trial) -> Record:
    pairs, total = Counter(zip(trial.correct, other.correct, strict=True)), len(trial.correct)
    gained, lost = pairs[True, False], pairs[False, True]
    test = {"difference": (gained - lost) / total, "interval": paired_interval(gained, lost, total)}
    return test | {"gained": gained, "lost": lost, "p_value": mcnemar_p(gained, lost)}


def verdict(claim: Claim, test: Record) -> str:
    """The exact test must agree with the interval, which is too bold when only a few rows differ."""
    low, high = test["interval"]
    clear = test["p_value"] < SIGNIFICANT
    if clear and low > 0:
        return "supports" if claim.gains else "contradicts"
    if claim.gains:
        return "contradicts" if clear and high < 0 else "cannot tell"
    return "supports" if high < NEGLIGIBLE_GAIN else "cannot tell"


def arm_figures(trial: Trial) -> Record:
    rows = len(trial.correct)
    return accuracy_of(sum(trial.correct), rows) | {"views": trial.views / rows, "tokens": trial.tokens / rows}


def judge(study: Study, trials: Mapping[str, Trial]) -> Record:
    """`trials` has each arm's, by its label."""
    reference = study.reference or next(iter(study.arms))
    arms = [
        {"label": label, **arm_figures(trials[label])}
        | {"versus_reference": None if label == reference else paired_test(trials[label], trials[reference])}
        for label in study.arms
    ]
    claims = []
    for claim in study.claims:
        test = paired_test(trials[claim.arm], trials[claim.other])
        below = bool(claim.gains and claim.reported and 100 * test["interval"][1] < claim.reported[0])
        claims.append(vars(claim) | test | {"verdict": verdict(claim, test), "below_reported": below})
    return {"title": study.title, "note": study.note, "reference": reference, "arms": arms, "claims": claims}
