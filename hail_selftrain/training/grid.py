"""Fitting all of a plan's candidates to one problem."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..models.bayes import BayesMixture
from ..models.joint import Joint
from ..models.protocol import Posterior, Problem
from ..sumstats.folds import FOLDS
from .joint_problem import Data, joint_last_draws, joint_posterior
from .workspace import Work

_RUNAWAY = 1e3  # effects this many times as long as the statistics have diverged


class Fitted(NamedTuple):
    """`effects` are variants × columns × candidates, and 0 for those that `diverged`.

    `posterior` is of one column and candidate, and so has neither axis. The `last_draws` are of the first mixture's
    chains, as `SegmentLD.spread` gives them, if a later fit can start from them.
    """

    effects: np.ndarray
    diverged: np.ndarray
    posterior: Posterior | None
    last_draws: np.ndarray | None


def fit_candidates(work: Work, problem: Problem, data: Data, n_draws: int = 0) -> Fitted:
    """`data` says what the problem is of. With `n_draws`, the posterior is of the first mixture's heaviest setting,
    and that mixture starts from any last draws that the work was `given`."""
    plan, features, fitted, start, posterior, last = work.plan, work.features, [], 0, None, None
    for estimator, grid in plan.grids:
        weights = None if plan.stacking_weights is None else plan.stacking_weights[start : start + len(grid)]
        own = replace(problem, stacking_weights=weights)
        wanted = n_draws and posterior is None and type(estimator) in (BayesMixture, Joint)
        if isinstance(estimator, Joint):
            found = joint_posterior(work, data, grid, n_draws)
            last = None if n_draws else joint_last_draws(work, data)
        elif wanted and isinstance(estimator, BayesMixture):
            if work.given is not None and work.peers is None:
                own = replace(own, start=work.given[0, work.variants])
            found = estimator.posterior(own, grid, n_draws)
        elif type(estimator) is BayesMixture and last is None and work.peers is None:
            means, draws = estimator.mean_and_last_draws(own, grid)
            found, last = Posterior(means), work.ld.spread(work.variants, draws[None])
        else:
            mean = estimator.fit(own, grid)
            found = mean if isinstance(mean, Posterior) else Posterior(np.asarray(mean))
        if wanted:
            posterior = found.of(0, 0 if weights is None else int(weights.argmax()))
        fitted.append(found.mean)
        if fitted[-1].shape != (*problem.r.shape, len(grid)):
            raise ValueError(
                f"{type(estimator).__name__}.fit must return an array of variants × columns × settings, here "
                f"{(*problem.r.shape, len(grid))}, but its shape was {fitted[-1].shape}"
            )
        start += len(grid)
    outside = features.outside[:, slice(FOLDS) if data == "folds" else slice(FOLDS, None)]
    effects = np.concatenate([*fitted, outside], axis=2, dtype=np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        length = np.sqrt(np.einsum("ijk,ijk->k", effects, effects))
    diverged = ~(length <= _RUNAWAY * (np.linalg.norm(problem.r) + 1e-3))
    effects[:, :, diverged] = 0
    return Fitted(effects, diverged, posterior, None if diverged.any() else last)
