"""Scores against real phenotypes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import hail as hl
import numpy as np
import pandas as pd

from ..genotypes.reader import cohort_of
from ..hail_io import samples_table as people
from ..hail_io.internals import source_of
from ..messages import warning
from ..results.measures import top_name, with_ends
from ..results.record import FitRecord
from ..variants.frames import floats
from ..variants.genome import Genome
from . import statistics
from .overlap import require_overlap
from .phenotypes import ByGroup, Covariates, Phenotyped, is_between, trait_fields, trait_of
from .placement import WeightSet
from .sample_overlap import check_scores, clearest, doubt, find_shared, samples_of
from .score import MIN_OVERLAP
from .totals import total_scores

TOP = (1, 5, 10)

_MAX_TOPS = 20
_MIN_FREEDOM = 10


def evaluate_scores(
    score_expr: hl.Expression,
    phenotype_expr: hl.Expression,
    *,
    covariates: Covariates = None,
    group: hl.Expression | None = None,
    prevalence: ByGroup | None = None,
    top: float | Sequence[float] = TOP,
    fit: FitRecord | Mapping[str, FitRecord] | None = None,
    genotypes: Any = None,
) -> pd.DataFrame:
    """Measure how well scores predict a cohort's phenotype.

    Examples
    --------
    >>> mt = hst.simulate_example().cohort
    >>> accuracy = hst.evaluate_scores(mt.genetic_value, mt.phenotype, group=mt.group)
    >>> accuracy[["group", "n"]]
       group     n
    0  north  1000
    1  south  1000

    >>> disease = hst.evaluate_scores(mt.genetic_value, mt.is_case, prevalence=0.2).iloc[0]
    >>> bool(disease.liability_r2_low < 0.2 < disease.liability_r2_high)
    True

    Scores from :func:`.score` are joined on as ``scores[mt.s].score``.

    Notes
    -----
    People who lack the score, the phenotype, a covariate or their group are left out, and ``n`` counts the rest. A
    constant is always among the covariates. The trait is binary if it has two values; the higher marks the cases.
    Measures are NaN where a group is too small, or its score or phenotype does not vary.

    People who were in the GWAS overstate every measure, often twofold. Given the `fit`, this reads their genotypes and
    refuses a cohort whose own association statistics share errors with the GWAS's, or with an auxiliary GWAS's. Scores
    from :func:`cross_fit` are recognised as held out, and pass. A partial overlap can be missed.

    Intervals are wider for scores that come unchanged from the Table of :func:`cross_fit`, as their errors require.

    Parameters
    ----------
    score_expr : :class:`.Expression`
        A score, or an array or struct of scores: a row field of a Table, or a column field of a MatrixTable.
    phenotype_expr : :class:`.Expression`
        A number or a boolean for the same people.
    covariates : :obj:`list` of :class:`.Expression`, optional
        Numbers, or arrays of them such as principal components.
    group : :class:`.Expression`, optional
        A label, with up to 1,000 values. Each group is measured by itself.
    prevalence : :obj:`float`, or a :obj:`dict` of them by group, optional
        Of a binary trait in the population, for the liability R².
    top : :obj:`list` of :obj:`float`
        Percentages. For a binary trait, the people with the highest scores in each group are compared with the rest.
    fit : :class:`Fit`, or a :obj:`dict` of them by score, optional
        That the scores come from, to check that these people were not in its GWAS.
    genotypes : optional
        Of the same people, for that check, as :func:`.score` takes them. By default the MatrixTable's ``GT``.

    Returns
    -------
    :class:`pandas.DataFrame`
        A row for each ``score`` and ``group``, with ``n``. A measure marked * has its 95% interval in two more columns,
        whose names end in ``_low`` and ``_high``.

        - ``r2`` *: the share explained of the variance that the covariates leave, which is what ``fit.r2`` estimates.
        - ``r2_gain``, ``r2_full``: the share of the whole variance explained beyond the covariates, and with them.
        - ``slope``, ``slope_se``: the change in the trait, or its log odds, for a unit of score; 1 if calibrated.
        - ``beta_per_sd`` *: for a quantitative trait, its change for one SD of the score in the group.

        A binary trait also has ``n_cases``, and:

        - ``odds_ratio`` *, for one SD of the score in the group, and ``odds_ratio_top_5`` * and so on for `top`.
        - ``auc`` *, of the score adjusted for the covariates; ``auc_full`` *, of a logistic model of both; and
          ``auc_gain``, which the score adds to that of the covariates.
        - ``nagelkerke_r2`` *, against the model of the covariates; and ``nagelkerke_gain``, the difference of the two
          models' R² against a constant.
        - ``liability_r2`` *, with a `prevalence`: the share of the liability's variance explained beyond the
          covariates, allowing for the group's share of cases (Lee et al. 2012).
    """
    cohort = Phenotyped.of("evaluate_scores", score_expr, phenotype_expr, covariates, group)
    frame = measure("evaluate_scores", cohort, prevalence, top)
    check_scores("evaluate_scores", cohort, fit, genotypes, phenotype_expr)
    return frame


def measure(caller: str, cohort: Phenotyped, prevalence: ByGroup | None, top: float | Sequence[float]) -> pd.DataFrame:
    """The frame that `evaluate_scores` describes."""
    percents = list(top) if isinstance(top, Sequence | np.ndarray) else [top]
    if len(percents) > _MAX_TOPS or not all(is_between(each, 0, 100) for each in percents):
        raise ValueError(f"{caller}: 'top' must be up to {_MAX_TOPS} percentages, such as (1, 5, 10), found {top!r}")
    percents, prevalences = sorted(set(percents)), cohort.prevalences(caller, prevalence)
    rows = []
    for name, score in zip(cohort.names, cohort.scores.T, strict=True):
        for label, members in cohort.groups.items():
            chosen = members[cohort.known[members] & np.isfinite(score[members])]
            y, others = cohort.phenotype[chosen], cohort.covariates[chosen]
            measures = statistics.accuracy(
                score[chosen], y, others, cohort.binary, prevalences.get(label), percents, cohort.inflation.get(name, 1)
            )
            counts = {"n": len(y), "n_cases": int(y.sum()), "prevalence": prevalences.get(label)}
            rows.append({"score": name, "group": label} | counts | measures)

    columns = [*with_ends("r2"), "r2_gain", "slope", "slope_se", "r2_full"]
    if cohort.binary:
        columns = ["n_cases", *with_ends("auc"), "auc_gain", *columns, *with_ends("auc_full"), *with_ends("odds_ratio")]
        columns += [column for percent in percents for column in with_ends(top_name(percent))]
        columns += [*with_ends("nagelkerke_r2"), "nagelkerke_gain"] + ["prevalence", *with_ends("liability_r2")] * bool(
            prevalences
        )
    else:
        columns += with_ends("beta_per_sd")
    frame = pd.DataFrame(rows, columns=["score", "group", "n", *columns])
    frame.attrs["covariates"] = cohort.covariate_names
    return frame


def cohort_moments(
    entry_expr: hl.Expression | hl.vds.VariantDataset,
    phenotype_expr: hl.Expression,
    covariates: Covariates,
    studies: tuple[pd.DataFrame, Genome, Sequence[str]] | None = None,
) -> Callable[[pd.DataFrame, Genome, np.ndarray], tuple[np.ndarray, np.ndarray, float, int]]:
    """Check a cohort now, and return a function of a variant frame, its genome and weights [variants x k] of its alt.

    That reads the genotypes once, and gives covariances after covariates: of the k scores with the phenotype, of the
    scores, and of the phenotype; and n. `studies` are a frame of the statistics, its genome and the names of GWAS that
    the people must not have been in.
    """
    cohort = cohort_of(entry_expr)
    keys, values = people.collect_people("validation", **trait_fields("validation", phenotype_expr, covariates))
    if source_of(phenotype_expr)[0] is not cohort.dataset:
        raise ValueError("validation: the phenotype must be a column field of the genotypes' own MatrixTable")
    phenotype, others, known = trait_of(values)
    keys.require_same(cohort.keys)
    n = int(known.sum())
    if n <= others.shape[1] + _MIN_FREEDOM:
        raise ValueError(f"validation: only {n} people have the phenotype and all covariates, which is too few")
    basis = statistics.covariate_basis(others[known])
    y = statistics.residuals(phenotype[known], basis)
    if not y.any():
        raise ValueError("validation: the phenotype does not vary once the covariates are accounted for")
    if studies is not None:
        samples = samples_of(phenotype, others, {"all": np.flatnonzero(known)}, np.arange(len(known)))
        findings = find_shared(cohort, *studies[:2], samples)
        if found := clearest(findings):
            raise ValueError(
                f"validation: the cohort shares people, or close relatives, with {studies[2][found.study]}: "
                f"{found.evidence()}. Tuning on them would overfit, and overstate R². Leave those people out, or leave "
                "out 'validation', since pseudo folds need no cohort; cross_fit scores a GWAS's own people"
            )
        if text := doubt(findings, studies[2]):
            warning(f"validation: {text}")

    def moments(frame: pd.DataFrame, genome: Genome, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, int]:
        frequency = floats(frame, "frequency")[:, None]
        weight_set = WeightSet.of(frame, genome, weights, frequency, list(range(weights.shape[1])))
        with cohort.unchanged():
            totals = total_scores(cohort, [weight_set], aligned=False)
        # A sparse candidate may lack its few variants, and then predicts less. The typical one must not.
        ranked = sorted(totals.overlaps, key=lambda overlap: overlap.variance_found_on_contigs)
        require_overlap("validation", ranked[len(ranked) // 2], MIN_OVERLAP)
        x = statistics.residuals(totals.scores[known], basis)
        freedom = n - basis.shape[1]
        return x.T @ y / freedom, x.T @ x / freedom, float(y @ y / freedom), n

    return moments
