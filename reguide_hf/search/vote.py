"""From many answers to one: ReGUIDE's density vote (Eq. 4) and the alternatives of its Table 10."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from ..screen import Point
from .base import Answer, Outcome

Method = Literal["kde", "densest", "mean", "medoid"]
METHODS = get_args(Method)
NEAR = 3.0
"""A sample agrees with a point within this many of the kernel's standard deviations."""


def vote(answers: Sequence[Answer], sigma_xy: Point, method: Method = "kde") -> Outcome:
    """Vote with a Gaussian kernel whose standard deviations, in pixels, are `sigma_xy`.

    Refusals win unless points outnumber them. Unreadable answers do not vote, but they lower the agreement.
    """
    pointing = [answer for answer in answers if answer.point is not None]
    refusing = [answer for answer in answers if answer.status == "not_found"]
    if len(pointing) <= len(refusing):
        return Outcome.of(refusing[0] if refusing else answers[0])
    points, sigma = np.array([answer.point for answer in pointing], dtype=float), np.array(sigma_xy)
    if method == "kde":
        # Measured from a sample, so that equal samples give exactly that point.
        winner = points[0] + _density_peak((points - points[0]) / sigma) * sigma
    elif method == "densest":
        winner = points[_kernel(points / sigma, points / sigma).sum(axis=1).argmax()]
    elif method == "medoid":
        winner = points[np.sqrt(_squared_distances(points, points)).sum(axis=1).argmin()]
    else:
        winner = points.mean(axis=0)
    distances = np.linalg.norm((points - winner) / sigma, axis=1)
    agreement = float((distances <= NEAR).sum() / len(answers)) if len(answers) > 1 else None
    return Outcome("found", (float(winner[0]), float(winner[1])), pointing[distances.argmin()].reasoning, agreement)


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.square(a[:, None] - b[None]).sum(axis=-1))


def _kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-0.5 * _squared_distances(a, b)))


def _density_peak(points: np.ndarray) -> np.ndarray:
    """Mean shift from every sample, in units of the kernel's width. Of equal peaks, the earliest sample's wins."""
    peaks = points
    for _ in range(200):
        weights = _kernel(peaks, points)
        peaks, before = weights @ points / weights.sum(axis=1, keepdims=True), peaks
        if np.abs(peaks - before).max() < 1e-4:
            break
    return np.asarray(peaks[_kernel(peaks, points).sum(axis=1).argmax()])
