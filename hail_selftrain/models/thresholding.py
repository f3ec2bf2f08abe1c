"""Marginal effects, kept where they are large."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtri

from ..compiler.jit import kernel
from ..ld.tiles import TILE, row_start
from .protocol import PointEstimator, Problem, Settings, set_numbers

_P_VALUES = (5e-8, 1e-5, 1e-3, 0.01, 0.05, 0.2, 1.0)


def _least_z(grid: Sequence[Settings]) -> np.ndarray:
    return -ndtri(np.array([settings["p_value"] for settings in grid]) / 2)


@dataclass(frozen=True)
class MarginalThreshold(PointEstimator):
    """Marginal effects whose p-value passes a threshold, with no regard to LD, as in the self-training paper.

    Parameters
    ----------
    p_value : float or sequence of float
        The thresholds.

    Examples
    --------
    >>> hst.MarginalThreshold(p_value=0.05).grid()
    [{'p_value': 0.05}]
    """

    p_value: Sequence[float] = _P_VALUES

    def __post_init__(self) -> None:
        set_numbers(self, "p_value", high=1)

    def grid(self) -> list[Settings]:
        return [{"p_value": p} for p in self.p_value]

    def fit(self, problem: Problem, grid: Sequence[Settings]) -> np.ndarray:
        return problem.r[:, :, None] * (np.abs(problem.z)[:, :, None] >= _least_z(grid))


@dataclass(frozen=True)
class ClumpThreshold(PointEstimator):
    """Clumping and thresholding: marginal effects of the strongest variant in each clump, chosen afresh in each fold.

    Parameters
    ----------
    p_value : float or sequence of float
        The thresholds.
    clump_r2 : float or sequence of float
        A variant joins the clump of a stronger one with which its (tapered) squared correlation is above this.

    Examples
    --------
    >>> hst.ClumpThreshold(p_value=0.05, clump_r2=0.1).grid()
    [{'p_value': 0.05, 'clump_r2': 0.1}]
    """

    p_value: Sequence[float] = _P_VALUES
    clump_r2: Sequence[float] = (0.1, 0.5)

    def __post_init__(self) -> None:
        set_numbers(self, "p_value", high=1)
        set_numbers(self, "clump_r2", high=1)

    def grid(self) -> list[Settings]:
        return [{"p_value": p, "clump_r2": clump_r2} for clump_r2, p in product(self.clump_r2, self.p_value)]

    def fit(self, problem: Problem, grid: Sequence[Settings]) -> np.ndarray:
        orders = np.argsort(-np.abs(problem.z.T), kind="stable")
        band = problem.ld.arrays  # a copy
        leaders = {
            clump_r2: np.stack([_clump(*band, order, np.sqrt(clump_r2)) for order in orders], axis=1)
            for clump_r2 in {settings["clump_r2"] for settings in grid}
        }
        return MarginalThreshold().fit(problem, grid) * np.stack(
            [leaders[settings["clump_r2"]] for settings in grid], axis=2
        )


@kernel
def _clump(
    values: np.ndarray, offset: np.ndarray, first: np.ndarray, last: np.ndarray, order: np.ndarray, bound: float
) -> np.ndarray:
    taken, leads = np.zeros(len(first) * TILE, np.bool_), np.zeros(len(order), np.bool_)
    for j in order:
        if not taken[j]:
            leads[j] = True
            near = taken[first[j // TILE] : last[j // TILE]]
            row = values[row_start(offset, first, last, j) + first[j // TILE] :]
            for c in range(len(near)):
                near[c] |= abs(row[c]) > np.float32(bound)
    return leads
