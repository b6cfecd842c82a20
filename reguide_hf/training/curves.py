"""A trainer's log as a picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ..files import save_figure

CURVES = {
    "reward": "Reward",
    "completions/mean_length": "Completion length (tokens)",
    "unreadable_rate": "Unreadable answers",
    "loss": "Loss",
    "eval_loss": "Validation loss",
    "eval_accuracy": "Validation accuracy",
    "eval_rewards/point_reward/mean": "Validation accuracy (sampled)",
}


def draw_curves(log_history: Sequence[Mapping[str, float]], file: Path) -> None:
    curves = {name: [(log["step"], log[name]) for log in log_history if name in log] for name in CURVES}
    # A policy's loss is near zero by construction, so the reward takes its place.
    curves = {name: points for name, points in curves.items() if points and not ("loss" in name and curves["reward"])}
    if not curves:
        return
    figure = Figure(figsize=(3.4 * len(curves), 2.7), layout="constrained")
    for axes, (name, points) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        axes.plot(*zip(*points, strict=True), marker="." if len(points) < 40 else "")
        axes.set(title=CURVES[name], xlabel="Step")
        axes.spines[["top", "right"]].set_visible(False)
    save_figure(figure, file, dpi=100)
