"""Cross-fitting a cohort."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import hail as hl
import numpy as np
import pandas as pd

from ..engine import files
from ..genotypes.reader import cohort_of
from ..ld.combining import as_panel
from ..ld.panel import LDPanel
from ..messages import info, warning
from ..models.protocol import Estimator
from ..sumstats.noise import is_selected
from ..training import inputs
from ..training.api import self_train
from ..training.auxiliary import MAX_STUDIES, read_auxiliary
from ..training.fit import Fit
from ..variants.alignment import match_variants
from ..variants.frames import floats
from .division import check_families, divide
from .held_out import fold_scores, held_out_traits
from .outside import check_outside
from .own_panel import own_panel, sharing_people
from .people import People, describe, read_people
from .regression import associate
from .result import CrossFit
from .sites import Sites, read_sites
from .studies import Statistics, null_models

MAX_FOLDS = 20
MAX_VALUES = 300_000_000  # people or variants, times traits, times fits
_FIELDS = ("score", "fold", "family", "population", "pcs")


def cross_fit(
    genotypes: Any,
    phenotype: hl.Expression | Sequence[hl.Expression] | Mapping[str, hl.Expression],
    *,
    covariates: hl.Expression | Sequence[hl.Expression] | None = None,
    group: hl.Expression | None = None,
    family: hl.Expression | None = None,
    ld: LDPanel | Mapping[str, LDPanel] | None = None,
    variants: hl.Table | hl.MatrixTable | None = None,
    folds: int = 5,
    auxiliary: Mapping[str, hl.Table | tuple[hl.Table, LDPanel]] | None = None,
    joint: bool = False,
    annotations: hl.Table | None = None,
    estimators: Estimator | Sequence[Estimator] | None = None,
    prevalence: float | Mapping[str, float] | None = None,
    seed: int = 0,
    reference_genome: str | hl.ReferenceGenome | None = "default",
    sample_file: files.AnyPath | None = None,
    field: str | None = None,
) -> CrossFit:
    """Give everyone in a cohort a polygenic score from a fit that never saw their phenotype, or their relatives'.

    Examples
    --------
    >>> mt = hst.simulate_biobank(n_people=1000, n_variants=440).mt
    >>> result = hst.cross_fit(mt.GT, mt.height, covariates=[mt.age, mt.is_female], group=mt.ancestry)
    >>> result.accuracy["group"].tolist()
    ['all', 'AFR', 'EUR', 'admixed']
    >>> mt = mt.annotate_cols(score=result.scores[mt.s].score)

    Notes
    -----
    Families are dealt into folds. One pass over the genotypes gives a GWAS without each fold and one of everyone,
    :func:`self_train` fits each, and each fold is scored by the fit that left it out. The covariates' effects are
    estimated without the fold too, so a change to a person's phenotype does not change their score at all. People who
    lack the phenotype or a covariate are in no GWAS, and are scored like the rest of their fold.

    Clear axes of ancestry are found, and join the covariates. Finer structure is not: give principal components for it.

    Parameters
    ----------
    genotypes : :class:`hail.expr.Expression`, or paths
        Calls or dosages, or files as :func:`score` takes them. Variants that are multi-allelic, rare or poorly called
        are left out, and counted in ``fit.qc``.
    phenotype : :class:`hail.expr.Expression`, or a dict or list of up to 100
        A number or boolean for each person: a column field, or a row field of a Table keyed by their IDs. A trait with
        two values is binary, and the higher marks the cases.
    covariates : :obj:`list` of :class:`hail.expr.Expression`
        Up to 80 numbers of the same dataset as `phenotype`, singly or in arrays. A constant is always among them.
    group : :class:`hail.expr.Expression`
        A label by which to measure accuracy. By default, the populations that are found.
    family : :class:`hail.expr.Expression`
        A label that relatives share. By default those of the second degree or closer are found from the genotypes.
    ld : :class:`LDPanel`, or a dict of them by population
        Only its variants are fitted. By default a panel is made of 3,000 to 20,000 of the cohort's own people.
    variants : :class:`hail.Table` or :class:`hail.MatrixTable`
        Fit only these variants. Neither they nor the `annotations` may be chosen by these people's phenotypes.
    folds : :obj:`int`
        From 2 to 20. Each costs a fit; with more, each fit has more of the people.
    auxiliary : :obj:`dict`
        GWAS of other people, as for :func:`self_train`. One that is seen to share people with the cohort is refused,
        and one that is suspected of it is left out.
    joint : :obj:`bool`
        Fit several phenotypes jointly. A fold is left out of all of them.
    annotations, estimators, prevalence
        As for :func:`self_train`.
    seed : :obj:`int`
        For the folds and the fits.
    reference_genome, sample_file, field
        For genotypes that are given by path, as for :func:`score`.

    Returns
    -------
    :class:`CrossFit`
    """
    inputs.check_options(seed=seed)
    if not isinstance(folds, Integral) or not 2 <= int(folds) <= MAX_FOLDS:
        raise ValueError(f"cross_fit: 'folds' must be a whole number from 2 to {MAX_FOLDS}, found {folds!r}")
    ld = None if ld is None else as_panel(ld, "cross_fit")
    presumed = None if ld is None else ld.genome
    cohort = cohort_of(
        genotypes, reference_genome=reference_genome, sample_file=sample_file, field=field, presumed=presumed
    )
    if taken := [name for name in _FIELDS if name in cohort.keys.dtype]:
        raise ValueError(f"cross_fit: the people's key has a field {taken[0]!r}, which the result needs: rename it")
    people = read_people(cohort.keys, phenotype, covariates, family, group)
    prevalences = _check_traits(people, prevalence, joint)
    _check_size("people", cohort.n_people, people, folds)
    check_families(people.family, folds)

    scratch = files.temporary_folder()
    try:
        with cohort.unchanged():
            sites, markers, contigs = read_sites(cohort, ld, variants, scratch)
            _check_size("variants", sites.n_variants, people, folds)
            division = divide(people, markers, contigs, folds, np.random.default_rng(seed))
            adjusted_for = np.hstack([people.covariates, division.ancestry.pcs])
            studies = null_models(people, adjusted_for, division.fold, folds)
            if ld is None:
                ld = own_panel(sites, division.unrelated, division.ancestry, adjusted_for, cohort.name)
                sites = sites.on_panel(ld)
            ld = sharing_people(ld)
            cautions = list(division.cautions)
            if auxiliary:
                others = read_auxiliary(auxiliary, ld)
                suspects, doubts = check_outside(others, sites, people, adjusted_for, division.ancestry.population)
                auxiliary = {name: auxiliary[name] for k, name in enumerate(auxiliary) if k not in suspects}
                cautions += doubts
            found = Statistics(
                sites, people.names, studies, associate(sites.rows, sites.frequency, adjusted_for, studies)
            )
            everyone = found.without(folds)

            # Each fold has a call of its own, since the traits of one call share choices, such as the panel's weights.
            options: dict[str, Any] = {"annotations": annotations, "estimators": estimators}
            options |= {"auxiliary": auxiliary or None, "joint": joint, "seed": seed}
            fits = self_train(everyone, ld, prevalence=prevalences, **options)
            weights = np.zeros((sites.n_variants, folds, len(fits)), np.float32)
            for fold in range(folds):
                with _quiet():
                    for trait, fit in enumerate(self_train(found.without(fold), ld, **options).values()):
                        weights[:, fold, trait] = _weights_at(sites, fit)
            by_fold = fold_scores(sites, weights, division.ancestry.pcs)
    finally:
        files.remove(scratch)

    scores = by_fold[np.arange(len(by_fold)), division.fold]
    cautions += [
        f"In {empty} of the {folds} folds {describe(name)} shows no signal, and their people's scores are 0."
        for name, empty in zip(people.names, (~weights.any(axis=0)).sum(axis=0), strict=True)
        if empty
    ]
    cautions += [
        f"Nearly every variant is associated with {describe(name)}. If they were chosen by a GWAS of these people, "
        "that carries each person's phenotype into their score, and the accuracy is overstated: give all the variants."
        for name, gwas in everyone.items()
        if is_selected(gwas.frame["z"].dropna().to_numpy())
    ]
    for caution in cautions:
        warning(f"cross_fit: {caution}")
    info(f"cross_fit: {division}")
    groups = division.ancestry.population if people.group is None else people.group
    frequency = np.where(sites.sign < 0, 1 - sites.frequency, sites.frequency)
    traits = held_out_traits(cohort.keys, people, scores, by_fold, division.ancestry.pcs, groups, prevalences)
    inflation = hl.literal(
        people.shape.wrap([factor for each in traits for factor in each.cohort.inflation.values()]),
        people.shape.dtype(),
    )
    return CrossFit(
        division.table(cohort.keys, people.shape.dtype(), scores).annotate_globals(variance_inflation=inflation),
        people.shape.wrap(list(fits.values())),
        pd.concat([each.with_everyone().accuracy() for each in traits], ignore_index=True),
        cautions,
        ld,
        f"Cross-fitted scores: {division}",
        people.shape,
        sites.frame.assign(frequency=frequency),
        weights,
        list(everyone.values()),
        dict(zip(people.names, traits, strict=True)),
    )


def _check_traits(people: People, prevalence: Any, joint: bool) -> dict[str, Any]:
    """The prevalences that were given, by trait."""
    if joint and not 1 < len(people.names) <= MAX_STUDIES:
        raise ValueError(f"cross_fit: 'joint' needs from 2 to {MAX_STUDIES} phenotypes, found {len(people.names)}")
    given = inputs.by_trait("prevalence", prevalence, people.names)
    for name, binary in zip(people.names, people.binary, strict=True):
        if given[name] is not None and not binary:
            raise ValueError(f"cross_fit: 'prevalence' is for a binary trait, and {describe(name)} has more values")
    return given


def _check_size(what: str, count: int, people: People, folds: int) -> None:
    if count * len(people.names) * (folds + 1) > MAX_VALUES:
        raise ValueError(
            f"cross_fit: {what} × phenotypes × (folds + 1) may be {MAX_VALUES:,} at most, found {count:,} × "
            f"{len(people.names)} × {folds + 1}: give fewer phenotypes at a time"
            + (", or choose 'variants'" if what == "variants" else "")
        )


def _weights_at(sites: Sites, fit: Fit) -> np.ndarray:
    found, weights = match_variants(fit.variants, fit.genome, sites.frame, sites.genome), np.zeros(sites.n_variants)
    weights[found.index] = floats(fit.variants, "weight")[found.rows] * found.sign
    return weights


@contextmanager
def _quiet() -> Iterator[None]:
    """Without this thread's messages: a fold's fit would repeat those of the fit on everyone."""
    logger, thread = logging.getLogger("hail_selftrain"), threading.get_ident()

    def from_others(record: logging.LogRecord) -> bool:
        return record.thread != thread

    logger.addFilter(from_others)
    try:
        yield
    finally:
        logger.removeFilter(from_others)
