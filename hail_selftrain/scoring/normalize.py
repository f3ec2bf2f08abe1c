"""Scores made comparable across ancestries."""

from typing import NamedTuple

import hail as hl
import numpy as np

from ..hail_io import samples_table as people
from ..hail_io.sample_keys import Keys
from ..messages import warning
from . import statistics

_PEOPLE_PER_TERM = 10
_MAX_PCS = 100
_PCS = f"normalize_scores: 'pcs_expr' must hold 1 to {_MAX_PCS} components, found {{}}"


def normalize_scores(
    score_expr: hl.Expression,
    pcs_expr: hl.Expression | list[hl.Expression] | None = None,
    *,
    reference: hl.BooleanExpression | None = None,
    variance: bool = True,
) -> hl.Table:
    r"""Turn scores into z-scores and percentiles among people of like ancestry.

    Examples
    --------
    >>> example = hst.simulate_example()
    >>> mt = example.cohort.union_cols(example.second.cohort)
    >>> _, pcs, _ = hl.hwe_normalized_pca(mt.GT, k=2)  # doctest: +SKIP
    >>> normal = hst.normalize_scores(mt.genetic_value, pcs[mt.s].scores)  # doctest: +SKIP

    Without principal components, everyone is compared with everyone:

    >>> normal = hst.normalize_scores(mt.genetic_value)
    >>> list(normal.row)
    ['s', 'z', 'percentile']

    Notes
    -----
    A raw score's mean and spread differ between ancestries for reasons that have little to do with the trait. With
    :math:`x` a person's principal components and a constant, this fits

    .. math::

        \mathrm{score} \sim N(x^T a, \exp(x^T g)), \qquad z = (\mathrm{score} - x^T a) / \exp(x^T g / 2)

    by maximum likelihood in the `reference` people (Khera et al. 2019; Khan et al. 2022). It aligns the distributions;
    it does not make the score equally accurate in all ancestries.

    The reference people and the others must be scored on the same variants and placed on the same components.

    Parameters
    ----------
    score_expr : :class:`.Expression`
        A score, or an array or struct of scores: a row field of a Table, or a column field of a MatrixTable.
    pcs_expr : :class:`.Expression` or :obj:`list`, optional
        Up to 100 principal components of the same people, as an array or a list. Four or five are usually enough.
    reference : :class:`.BooleanExpression`, optional
        The people who set the scale; by default everyone. With a fixed reference, a person's result does not depend on
        who else is there. It takes 10 people for each component, and 10 more.
    variance : :obj:`bool`
        Whether to adjust the variance as well as the mean.

    Returns
    -------
    :class:`.Table`
        Keyed like the people. ``z`` and ``percentile`` (0 to 100: the share of the reference with a lower ``z``) have
        the shape of `score_expr`, and are missing for people who lack a score or a component. The Table holds
        its own keys and values, in Hail's temporary directory until Python exits.
    """
    if reference is not None and getattr(reference, "dtype", None) != hl.tbool:
        raise ValueError("normalize_scores: 'reference' must be a boolean expression, true for the reference people")
    keys, values = people.collect_people(
        "normalize_scores",
        scores=people.numbers_expr("normalize_scores: 'score_expr'", score_expr),
        pcs=people.numbers_expr("normalize_scores: 'pcs_expr'", pcs_expr),
        reference=hl.bool(True) if reference is None else hl.or_else(reference, False),
    )
    if pcs_expr is not None and not values["pcs"].shape[1]:
        raise ValueError(_PCS.format(0))
    return normalized(people.Shape.of(score_expr), **values, variance=variance).table(keys)


class Normalized(NamedTuple):
    """`z` and `percentile` are people × scores."""

    shape: people.Shape
    z: np.ndarray
    percentile: np.ndarray
    n_reference: int

    def table(self, keys: Keys) -> hl.Table:
        table = keys.table({"z": (self.shape.dtype(), self.z), "percentile": (self.shape.dtype(), self.percentile)})
        return table.annotate_globals(n_reference=self.n_reference)


def normalized(
    shape: people.Shape, scores: np.ndarray, pcs: np.ndarray, reference: np.ndarray, *, variance: bool
) -> Normalized:
    if pcs.shape[1] > _MAX_PCS:
        raise ValueError(_PCS.format(pcs.shape[1]))
    complete = np.isfinite(scores).all(axis=1) & np.isfinite(pcs).all(axis=1) & (scores.shape[1] > 0)
    in_reference = reference[complete]
    needed = _PEOPLE_PER_TERM * (pcs.shape[1] + 1)
    if in_reference.sum() < needed:
        raise ValueError(
            f"normalize_scores: {in_reference.sum()} reference people have a score and all {pcs.shape[1]} components, "
            f"and it takes {needed}. Use more people or fewer components"
        )
    if not complete.all():
        warning(f"normalize_scores: {(~complete).sum():,} people lack a score or a component, and get no result")

    design = statistics.standardise(pcs[complete], pcs[complete][in_reference])
    z, percentile = np.full((2, *scores.shape), np.nan)
    for i, name in enumerate(shape.labels(scores.shape[1])):
        z[complete, i], percentile[complete, i] = _normalize(name, scores[complete, i], design, in_reference, variance)
    return Normalized(shape, z, percentile, int(in_reference.sum()))


def _normalize(
    name: str, score: np.ndarray, design: np.ndarray, in_reference: np.ndarray, variance: bool
) -> tuple[np.ndarray, np.ndarray]:
    known, known_design = score[in_reference], design[in_reference]
    if not statistics.residuals(known, statistics.covariate_basis(known_design)).any():
        raise ValueError(f"normalize_scores: {name!r} does not vary among reference people of like ancestry")
    mean, log_variance = statistics.mean_and_log_variance(known_design, known, variance)
    z = (score - design @ mean) * np.exp(-design @ log_variance / 2)
    order, percentile = np.argsort(z), np.empty(len(z))
    ascending = z[order]  # which is searched for far more quickly
    ranked = ascending[in_reference[order]]
    percentile[order] = 50 * sum(np.searchsorted(ranked, ascending, side) for side in ("left", "right")) / len(ranked)
    return z, percentile
