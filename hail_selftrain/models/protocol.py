"""What an estimator is given, and what it must offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..ld.band import Band
from .prior import LocalPrior

Settings = dict[str, Any]


@dataclass(frozen=True)
class Problem:
    """One segment of the genome, with genotypes and trait standardised to variance 1.

    Attributes
    ----------
    ld : Band
        The variants' tapered correlations. ``ld @ x`` multiplies, and ``ld.dense()`` gives the whole matrix.
    r : ndarray, variants × columns
        Marginal correlations with the trait: a column for each fold, or one for the whole GWAS.
    n : ndarray, variants
        The sample size behind each column of `r`.
    n_ref : int
        People behind `ld`.
    prior : LocalPrior
        What has been learnt of the effects from each column alone, across the genome.
    n_variants : int
        Variants in the whole fit.
    seed : list of int
        For ``numpy.random.default_rng``; it differs between segments.
    stacking_weights : ndarray or None
        In the final fit, the multiple of each of the grid's effects that the score takes, to show where effort pays.
        It is also called `amounts`.
    start : ndarray, variants × draws, or None
        Effects that were drawn in the folds, from which the final fit of the first `BayesMixture` goes on.
    """

    ld: Band
    r: np.ndarray
    n: np.ndarray
    n_ref: int
    prior: LocalPrior
    n_variants: int
    seed: list[int]
    stacking_weights: np.ndarray | None = None
    start: np.ndarray | None = None

    @property
    def amounts(self) -> np.ndarray | None:
        return self.stacking_weights

    @property
    def z(self) -> np.ndarray:
        """`r` in units of its standard error."""
        return self.r * np.sqrt(self.n)[:, None]


@dataclass(frozen=True)
class Posterior:
    """What a built-in estimator's ``posterior(problem, grid, draws=0)`` knows of the joint effects.

    Attributes
    ----------
    mean : ndarray, variants × columns × settings
        What its `fit` returns.
    pip : ndarray like `mean`, or None
        Each variant's posterior inclusion probability, if the prior has a spike at 0.
    draws : ndarray, variants × columns × settings × draws, or None
        Effects drawn from the posterior, if a sampler was asked for them.
    error : ndarray like `mean`, or None
        A contrast between chains, which is as large as the Monte Carlo error of `mean`; 0 where one chain ran.

    Examples
    --------
    >>> posterior = hst.BayesMixture().posterior(problem, grid, draws=8)  # doctest: +SKIP
    """

    mean: np.ndarray
    pip: np.ndarray | None = None
    draws: np.ndarray | None = None
    error: np.ndarray | None = None

    def of(self, column: int, setting: int) -> "Posterior":
        """Of one column and setting, and without those axes."""
        rest = (None if each is None else each[:, column, setting] for each in (self.pip, self.draws, self.error))
        return Posterior(self.mean[:, column, setting], *rest)


@runtime_checkable
class Estimator(Protocol):
    """A fitting method with a grid of settings. Any class with these two methods is one.

    Notes
    -----
    Set the attribute ``smooth = True`` if the fit changes smoothly with `r`, as ridge does and thresholding does not.
    The reported R² then credits the final fit in full for having seen all of the GWAS.

    Examples
    --------
    >>> class Shrunk:
    ...     def grid(self):
    ...         return [{"power": 1}, {"power": 2}]
    ...     def fit(self, problem, grid):
    ...         return np.stack([problem.r * np.tanh(abs(problem.z) / 4) ** s["power"] for s in grid], axis=2)
    >>> isinstance(Shrunk(), hst.Estimator)
    True
    """

    def grid(self) -> list[Settings]:
        """The settings of each candidate, as dictionaries of numbers or text."""

    def fit(self, problem: Problem, grid: Sequence[Settings]) -> np.ndarray | Posterior:
        """Joint effects, variants × columns × `grid`. Each column must be fitted without sight of the others."""


class PointEstimator(ABC):
    """An estimator whose posterior is all at its fit."""

    @abstractmethod
    def fit(self, problem: Problem, grid: Sequence[Settings]) -> np.ndarray: ...

    def posterior(self, problem: Problem, grid: Sequence[Settings], draws: int = 0) -> Posterior:
        return Posterior(self.fit(problem, grid))


def set_numbers(estimator: Any, name: str, *, low: float = 0, high: float = np.inf, closed: bool = False) -> None:
    """Check a frozen estimator's setting, one number or several, and store it as a tuple."""
    given = getattr(estimator, name)
    values = np.atleast_1d(np.asarray(given, object)).tolist()
    real = all(isinstance(value, Real) and np.isfinite(float(value)) for value in values)
    if not (values and real and all((low <= x if closed else low < x) and x <= high for x in values)):
        bounds = f"{'at least' if closed else 'above'} {low}" + (f" and at most {high}" if high < np.inf else "")
        raise ValueError(f"{type(estimator).__name__}: '{name}' must be one or more numbers {bounds}, found {given!r}")
    object.__setattr__(estimator, name, tuple(map(float, values)))
