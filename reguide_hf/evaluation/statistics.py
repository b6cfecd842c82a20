"""How far an accuracy, or a difference of two, can be trusted. Rows are taken to be independent."""

import math
from statistics import NormalDist

Z95 = NormalDist().inv_cdf(0.975)


def wilson_interval(correct: int, total: int) -> list[float]:
    """The 95% interval of a proportion. Unlike the textbook one, it holds at 0%, at 100% and for few rows."""
    centre = correct + Z95**2 / 2
    spread = Z95 * math.sqrt(correct * (total - correct) / total + Z95**2 / 4)
    return [max(0.0, (centre - spread) / (total + Z95**2)), min(1.0, (centre + spread) / (total + Z95**2))]


def mcnemar_p(gained: int, lost: int) -> float:
    """The exact two-sided test of whether the rows on which two runs differ favour one of them."""
    differing = gained + lost
    tail, ways = 0, 1
    for count in range(min(gained, lost) + 1):
        tail, ways = tail + ways, ways * (differing - count) // (count + 1)
    return min(1.0, 2 * tail / (1 << differing))


def paired_interval(gained: int, lost: int, total: int) -> list[float]:
    """The 95% interval of a paired difference, with Agresti and Min's half a row added to each cell."""
    rows, difference = total + 2, gained - lost
    spread = Z95 * math.sqrt(gained + lost + 1 - difference**2 / rows)
    return [max(-1.0, (difference - spread) / rows), min(1.0, (difference + spread) / rows)]
