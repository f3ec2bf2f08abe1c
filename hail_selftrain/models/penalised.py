"""Penalised regression on the panel's LD."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
from scipy.linalg import eigh_tridiagonal

from ..compiler.simd import LANES, aligned_zeros
from ..ld.band import Band
from .batches import Batches
from .kernels.sweeps import elastic_net_sweeps, to_lanes
from .protocol import PointEstimator, Problem, Settings, set_numbers

_TOLERANCE = 1e-3
_RIDGE_TOLERANCE = 3e-4
_MAX_STEPS = 300


@dataclass(frozen=True)
class Ridge(PointEstimator):
    r"""Reference-panel ridge regression, :math:`(R + \theta I)^{-1} r`, as in the self-training paper.

    Parameters
    ----------
    penalty : float or sequence of float
        Values of :math:`\theta`. For a polygenic trait the best is near (variants) / (n × heritability).

    Examples
    --------
    >>> hst.Ridge(penalty=[1, 10]).grid()
    [{'penalty': 1.0}, {'penalty': 10.0}]
    """

    penalty: Sequence[float] = (0.3, 1, 3, 10, 30, 100, 300, 1000)
    smooth: ClassVar[bool] = True

    def __post_init__(self) -> None:
        set_numbers(self, "penalty")

    def grid(self) -> list[Settings]:
        return [{"penalty": penalty} for penalty in self.penalty]

    def fit(self, problem: Problem, grid: Sequence[Settings]) -> np.ndarray:
        return solve_ridge(problem.ld, problem.r, np.array([settings["penalty"] for settings in grid]))


class Infinitesimal:
    """Ridge at the penalty 1 / (n·E b²) that the learnt prior implies: the predictor of a linear mixed model."""

    smooth = True

    def grid(self) -> list[Settings]:
        return [{}]

    def fit(self, problem: Problem, grid: Sequence[Settings]) -> np.ndarray:
        penalty = 1 / (problem.n.mean() * problem.prior.expected_square.mean())
        return solve_ridge(problem.ld, problem.r, np.array([max(penalty, 0.3)]))


def solve_ridge(ld: Band, r: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """(LD + penalty)⁻¹ r, variants × columns × penalties. One Lanczos basis for each column serves every penalty."""
    length = np.linalg.norm(r, axis=0)
    basis = [(r / np.maximum(length, 1e-30)).astype(np.float32)]
    diagonal: list[np.ndarray] = []
    beside: list[np.ndarray] = []
    pivot, residual = np.ones(r.shape[1]), np.ones(r.shape[1])
    while residual.max() > _RIDGE_TOLERANCE and len(diagonal) < _MAX_STEPS:
        image = ld @ basis[-1] - (beside[-1] * basis[-2] if beside else 0)
        diagonal.append(np.einsum("ij,ij->j", image, basis[-1]))
        image -= diagonal[-1] * basis[-1]
        pivot = diagonal[-1] + penalties.min() - (beside[-1] ** 2 / pivot if beside else 0)
        beside.append(np.linalg.norm(image, axis=0))
        residual = residual * beside[-1] / np.abs(pivot)
        basis.append(image / np.maximum(beside[-1], 1e-10))
    effects = np.empty((*r.shape, len(penalties)), np.float32)
    for column in range(r.shape[1]):
        values, vectors = eigh_tridiagonal(np.array(diagonal, float)[:, column], np.array(beside, float)[:-1, column])
        coefficients = vectors @ (length[column] * vectors[0, :, None] / (values[:, None] + penalties))
        effects[:, column] = np.array([vector[:, column] for vector in basis[:-1]]).T @ coefficients.astype(np.float32)
    return effects


@dataclass(frozen=True)
class ElasticNet(PointEstimator):
    r"""The elastic net on summary statistics, the model of lassosum2.

    Notes
    -----
    It minimises :math:`\frac12 b'Rb - b'r + \sum_j (\lambda_j |b_j| + \frac12 \delta b_j^2)`, with
    :math:`\lambda_j` = `threshold` / :math:`\sqrt{n_j}`, so that a setting means the same at any sample size.

    Parameters
    ----------
    threshold : float or sequence of float
        The z-score that a variant must pass, given the others, to have an effect.
    ridge : float or sequence of float
        Values of :math:`\delta`.

    Examples
    --------
    >>> hst.ElasticNet(threshold=2, ridge=0.5).grid()
    [{'threshold': 2.0, 'ridge': 0.5}]
    """

    threshold: Sequence[float] = (1.0, 1.75, 2.5, 3.5)
    ridge: Sequence[float] = (0.1, 1.0, 5.0)
    smooth: ClassVar[bool] = True

    def __post_init__(self) -> None:
        set_numbers(self, "threshold", closed=True)
        set_numbers(self, "ridge")

    def grid(self) -> list[Settings]:
        return [{"threshold": t, "ridge": ridge} for ridge, t in product(self.ridge, self.threshold)]

    def fit(self, problem: Problem, grid: Sequence[Settings]) -> np.ndarray:
        rows, batches, fitted = problem.ld.padded_size, Batches(problem.r.shape, grid, None), []
        for column, settings in batches:
            lasso = to_lanes(settings["threshold"] / np.sqrt(problem.n)[:, None], rows)
            ridge = to_lanes(np.broadcast_to(settings["ridge"], (rows, len(column))), rows)
            r, effects = to_lanes(problem.r[:, column], rows), aligned_zeros(rows, LANES)
            limits = (_TOLERANCE, _MAX_STEPS)
            elastic_net_sweeps(*problem.ld.rounded, r, lasso, ridge, *limits, effects, aligned_zeros(LANES, rows))
            fitted.append(effects)
        return batches.mean(fitted)
