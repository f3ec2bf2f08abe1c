"""The accuracy of any score in an independent GWAS."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import hail as hl
import numpy as np

from .ld.combining import as_panel
from .ld.panel import LDPanel
from .messages import warning
from .results.liability import auc, liability_r2
from .sumstats.matching import match_variants
from .sumstats.qc import compare_frequencies
from .sumstats.studies import SumStats
from .training import inputs
from .training.fit import Fit
from .training.inputs import Trait
from .training.overlap import OTHER_CONTINENT
from .training.passes.sample_overlap import Known, error_correlations
from .training.passes.variance import score_variance
from .training.runner import Runner
from .training.stack import r2_interval
from .training.validation import judge_faults
from .variants.frames import floats
from .variants.left_out import count_weights
from .weights.weight_files import read_weights

_FAIR_COVERAGE = 0.9


@dataclass(frozen=True)
class Evaluation:
    """What :func:`evaluate` found.

    Attributes
    ----------
    r2, r2_interval : :obj:`float`, :obj:`tuple`
        The squared correlation of the score with the GWAS's trait, and its 95% interval. Where no honest figure can be
        given, these and the next two are NaN, with the reason in `cautions`.
    correlation : :obj:`float`
        With its sign: negative if the score predicts the wrong way.
    slope : :obj:`float`
        Of the trait on the score; 1 if the weights are calibrated in this GWAS's units.
    n_variants : :obj:`int`
        The score's variants that the GWAS and the panel both have. The rest are left out of the score.
    coverage : :obj:`float`
        Their share of the score's variants.
    liability_r2, auc : :obj:`float` or None
        For a binary trait with a `prevalence`.
    cautions : :obj:`list` of :obj:`str`
        Anything that makes `r2` doubtful.
    """

    r2: float
    r2_interval: tuple[float, float]
    correlation: float
    slope: float
    n_variants: int
    coverage: float
    liability_r2: float | None
    auc: float | None
    cautions: list[str]


def evaluate(
    weights: Fit | hl.Table,
    gwas: hl.Table,
    ld: LDPanel | Mapping[str, LDPanel],
    *,
    n: float | None = None,
    n_cases: float | None = None,
    n_controls: float | None = None,
    prevalence: float | None = None,
    trait_sd: float | None = None,
) -> Evaluation:
    r"""Find a score's accuracy from the summary statistics of a GWAS of other people.

    Examples
    --------
    How well a score carries over to another ancestry:

    >>> example = hst.simulate_example()
    >>> fit = hst.self_train(hst.import_gwas(example.gwas_path), hst.ld_panel(example.reference.GT))
    >>> other = example.second
    >>> found = hst.evaluate(fit, hst.import_gwas(other.gwas_path), hst.ld_panel(other.reference.GT))
    >>> found.r2 < fit.r2
    True

    Notes
    -----
    :math:`R^2 = (b'r)^2 / b'\Sigma b`, less its bias of :math:`1/n`, for the score's standardised effects :math:`b`.
    People shared with the GWAS that the score was fitted to inflate it. For a :class:`Fit` that is tested on its own
    GWAS, and `r2` is then withheld; a Table of weights holds too little to tell. For a cohort with phenotypes, see
    :func:`evaluate_scores`.

    Parameters
    ----------
    weights : :class:`Fit` or :class:`hail.Table`
        The score.
    gwas : :class:`hail.Table`
        Of people who had no part in the score.
    ld : :class:`LDPanel`, or a dict of them
        It is weighted to this GWAS's ancestry.
    n, n_cases, n_controls, prevalence, trait_sd
        As for :func:`self_train`.

    Returns
    -------
    :class:`Evaluation`
    """
    ld = as_panel(ld, "evaluate")
    inputs.check_options(seed=0, prevalence=prevalence, trait_sd=trait_sd)
    n_weights = count_weights(read_weights(weights)[0])
    found = inputs.single_gwas(gwas, "'gwas'", n=n, n_cases=n_cases, n_controls=n_controls)
    inputs.check_binary(found, prevalence)
    trait = inputs.prepare(found, ld, trait_sd=trait_sd)
    effects = inputs.effects_of(weights, trait, ld)
    study, effects = trait.study.take(effects != 0), effects[effects != 0]
    if not len(study):
        raise ValueError("evaluate: the score has no weight on any variant that the GWAS and the panel share")

    runner = Runner(trait.ld.segments, trait.ld.n_people, SumStats.stack([study]), seed=0)
    variance, relative_error = score_variance(runner, runner.plan(0), effects, _in_sample(weights))
    with_trait, variance = float(effects @ study.r), max(variance, 1e-300)
    noise = float(np.average(1 / study.n, weights=effects.astype(float) ** 2))
    correlation = with_trait / np.sqrt(variance)
    faults = [*judge_faults(trait, seed=0), *_faults(weights, trait, correlation)]
    cautions = [*trait.matched.cautions, *(f"{fault} r2 is withheld." for fault in faults)]
    if faults:
        with_trait = correlation = np.nan
    elif correlation < -3 * np.sqrt(noise):
        cautions.append("The score predicts the wrong way: check its effect allele, and the GWAS's.")
    r2 = float(np.clip(correlation**2 - noise, 0, 1))
    if (coverage := len(study) / n_weights) < _FAIR_COVERAGE:
        cautions.append(f"Only {coverage:.0%} of the score's variants are in the GWAS and the panel: r2 is of those.")
    for caution in cautions:
        warning(f"evaluate: {caution}")
    liability = None if prevalence is None else liability_r2(r2, prevalence)
    low, high = np.minimum(r2_interval(np.sqrt(r2), noise, relative_error), 1).tolist()
    return Evaluation(
        r2=r2,
        r2_interval=(low, high),
        correlation=float(np.clip(correlation, -1, 1)),
        slope=with_trait / variance,
        n_variants=len(study),
        coverage=coverage,
        liability_r2=liability,
        auc=None if liability is None or prevalence is None else auc(liability, prevalence),
        cautions=cautions,
    )


def _in_sample(weights: Any) -> float:
    """(h⁴ − R⁴) / R² for a posterior mean, whose degrees of freedom are about n·(h² − R²); 0 if that is unknown."""
    if not (isinstance(weights, Fit) and weights.heritability > weights.r2 > 0):
        return 0.0
    return (weights.heritability**2 - weights.r2**2) / weights.r2


def _faults(weights: Any, trait: Trait, correlation: float) -> list[str]:
    faults = []
    if abs(correlation) > 1:
        faults.append(
            "The GWAS and the panel disagree so much that R² comes out above 1: the score sets variants in close LD "
            "against each other, or n is too small."
        )
    if isinstance(weights, Fit):
        frame, ld = weights.variants, trait.ld
        found = match_variants(frame, weights.genome, ld.frame, ld.genome)
        z, n = floats(frame, "z")[found.rows] * found.sign, floats(frame, "n")[found.rows]
        own = SumStats.of(found.index, z, n, np.nan)
        fst = compare_frequencies(
            floats(frame, "frequency")[found.rows][found.sign > 0],
            floats(ld.frame, "frequency")[found.index][found.sign > 0],
        )[1]
        most = float(fst < OTHER_CONTINENT)
        [overlap] = error_correlations(ld.segments, ld.n_people, [trait.study, own], {(0, 1): Known(most)}, 0)
        if overlap.is_notable:
            faults.append(
                f"This GWAS shares people with the one that the score was fitted to: their errors correlate at about "
                f"{overlap.correlation:.2f}."
            )
    return faults
