"""Fit the plan's candidates to all the data, and add them up if their stacking weights are known."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...ld.regions import stretch_bounds
from ...models.bayes import BayesMixture
from ...models.uncertainty import departures_of, resolved_pip
from ..grid import fit_candidates
from ..heritability import H2Sums, h2_sums
from ..plan import Plan
from ..runner import Runner, total
from ..workspace import Work

_DRAWS = 4


class Refit(NamedTuple):
    """Of a segment or of the genome. `effects` are the stack's, or variants × candidates without stacking weights.

    `length` is each candidate's greatest in a segment. `n_causal` is what the prior expects. `pip`, and the
    `departures` of draws from their mean, are of the heaviest mixture. So is `monte_carlo`: the variances of the
    scores that its mean's error and its mean give.
    """

    effects: np.ndarray
    stretch_variances: np.ndarray
    diverged: np.ndarray
    length: np.ndarray
    h2: H2Sums
    n_causal: float
    pip: np.ndarray
    departures: np.ndarray
    monte_carlo: np.ndarray


def refit(
    runner: Runner, plans: Sequence[Plan], name: str = "Refitting", starts: Sequence[Mapping[int, np.ndarray]] = ()
) -> list[Refit]:
    """`starts` has, for each plan, the last draws of its folds by segment."""
    parts = runner.gather(_task, name, plans, given=lambda i, ref: starts[i].get(ref.index) if starts else None)
    return [_reduce(runner, *pair) for pair in zip(plans, parts, strict=True)]


def _task(work: Work) -> Refit:
    problem, n_draws, weights = work.whole_problem(), max(work.plan.n_draws, _DRAWS), work.plan.stacking_weights
    candidates, diverged, posterior, _ = fit_candidates(work, problem, "whole", n_draws)
    if posterior is None:
        sampler = BayesMixture(ld_shrinkage=[1])
        posterior = sampler.posterior(problem, sampler.grid(), n_draws).of(0, 0)
    assert posterior.draws is not None and posterior.error is not None
    candidates, draws, odds = candidates[:, 0], posterior.draws[:, :_DRAWS], problem.prior.odds
    stack = posterior.mean if weights is None else candidates @ weights.astype(np.float32)
    scores = np.column_stack([stack, posterior.error, posterior.mean])
    h2, fitted = h2_sums(work, draws, scores)
    variances = scores * fitted
    return Refit(
        candidates if weights is None else stack,
        np.add.reduceat(variances[:, 0], stretch_bounds(problem.ld.coordinate)[:-1]),
        diverged,
        np.linalg.norm(candidates, axis=0),
        h2,
        (odds / (1 + odds)).sum(dtype=float),
        resolved_pip(posterior, fitted[:, 2], problem.n),
        departures_of(posterior, work.plan.n_draws, work.seed),
        variances[:, 1:].sum(axis=0, dtype=float),
    )


def _reduce(runner: Runner, plan: Plan, parts: list[Refit]) -> Refit:
    effects, variances, diverged, lengths, h2, n_causal, pip, departures, monte_carlo = zip(*parts, strict=True)
    by_candidate = np.any(diverged, axis=0), np.max(lengths, axis=0)
    return Refit(
        runner.join(plan, effects),
        np.concatenate(variances),
        *by_candidate,
        total(h2),
        sum(n_causal),
        runner.join(plan, pip),
        runner.join(plan, departures),
        np.sum(monte_carlo, axis=0),
    )
