"""A cohort's scores, phenotype, covariates and groups, out of Hail and into arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real
from typing import Any, TypeAlias

import hail as hl
import numpy as np
import pandas as pd

from ..hail_io import samples_table as people
from ..hail_io.internals import origins_with_global, source_of
from ..hail_io.sample_keys import Keys

Covariates: TypeAlias = hl.Expression | Sequence[hl.Expression] | None
ByGroup: TypeAlias = float | Mapping[Any, float]

_MAX_GROUPS = 1_000


@dataclass(frozen=True)
class Phenotyped:
    """`scores` is [people x `names`]. A `binary` phenotype is 0 or 1. `groups` has the row numbers of each label.

    `known` marks those who have the phenotype and all covariates. Cross-fitting multiplies the sampling variances of a
    score's measures by its `inflation`.
    """

    keys: Keys
    names: list[str]
    scores: np.ndarray
    phenotype: np.ndarray
    binary: bool
    covariates: np.ndarray
    covariate_names: list[str]
    known: np.ndarray
    groups: dict[str, np.ndarray]
    inflation: Mapping[str, float]

    @classmethod
    def of(
        cls,
        caller: str,
        score_expr: hl.Expression,
        phenotype_expr: hl.Expression,
        covariates: Covariates,
        group: hl.Expression | None,
    ) -> "Phenotyped":
        keys, values = people.collect_people(
            caller,
            scores=people.numbers_expr(f"{caller}: 'score_expr'", score_expr),
            group=label_expr(group),
            **trait_fields(caller, phenotype_expr, covariates),
        )
        made = cls.of_arrays(caller, keys, people.Shape.of(score_expr), values, _field_names(covariates))
        factors = _cross_fitted(score_expr, made.scores)
        return replace(made, inflation={made.names[i]: factor for i, factor in factors.items()})

    @classmethod
    def of_arrays(
        cls, caller: str, keys: Keys, shape: people.Shape, values: Mapping[str, np.ndarray], covariate_names: list[str]
    ) -> "Phenotyped":
        """`values` are the people's scores, group, phenotype and covariates."""
        scores, groups = values["scores"], groups_of(caller, values["group"])
        phenotype, others, known = trait_of(values)
        if not (known & pd.notna(values["group"]) & np.isfinite(scores).any(axis=1)).any():
            raise ValueError(f"{caller}: nobody has a score, a phenotype and all covariates; check that the IDs match")
        names, trait = shape.labels(scores.shape[1]), recoded(phenotype, known)
        return cls(keys, names, scores, *trait, others, covariate_names, known, groups, {})

    def prevalences(self, caller: str, given: ByGroup | None) -> dict[str, float]:
        return prevalences(caller, given, list(self.groups), self.binary)


def _cross_fitted(score_expr: hl.Expression, scores: np.ndarray) -> dict[int, float]:
    """The inflation of each column whose values came from a Table that `cross_fit` made."""
    found = {}
    for table in (each for each in origins_with_global(score_expr, "variance_inflation") if "score" in each.row):
        _, own = people.collect_people("score", scores=people.numbers_expr("score", table.score))
        factors = hl.eval(people.numbers_expr("variance_inflation", table.index_globals().variance_inflation))
        for (i, score), (made, factor) in product(enumerate(scores.T), zip(own["scores"].T, factors, strict=False)):
            if np.isin(score, made).sum() > np.isfinite(score).sum() / 2:
                found[i] = factor
    return found


def trait_fields(caller: str, phenotype_expr: hl.Expression, covariates: Covariates) -> dict[str, hl.Expression]:
    if getattr(phenotype_expr, "dtype", None) not in people.NUMBERS:
        raise ValueError(f"{caller}: the phenotype must be an expression with one number or boolean for each person")
    return {
        "phenotype": hl.float64(phenotype_expr),
        "covariates": people.numbers_expr(f"{caller}: 'covariates'", covariates),
    }


def trait_of(values: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The phenotype, the covariates, and who has them all."""
    phenotype, covariates = values["phenotype"], values["covariates"]
    return phenotype, covariates, np.isfinite(phenotype) & np.isfinite(covariates).all(axis=1)


def recoded(phenotype: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, bool]:
    """The phenotype, as 0 and 1 if it has two values where it is `known`, and whether it has."""
    levels = np.unique(phenotype[known])
    return (np.where(known, phenotype == levels[1], np.nan), True) if len(levels) == 2 else (phenotype, False)


def label_expr(group: hl.Expression | None) -> hl.Expression:
    return hl.str("all") if group is None else hl.or_missing(hl.is_defined(group), hl.str(group))


def groups_of(caller: str, labels: np.ndarray) -> dict[str, np.ndarray]:
    """The row numbers of each label, in alphabetical order."""
    codes, names = pd.factorize(pd.Series(labels, dtype=object), sort=True)
    if len(names) > _MAX_GROUPS:
        raise ValueError(f"{caller}: 'group' may have {_MAX_GROUPS:,} values, found {len(names):,}")
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes + 1)))
    return dict(zip(names, rows[1:], strict=False))


def prevalences(caller: str, given: ByGroup | None, labels: Sequence[str], binary: bool) -> dict[str, float]:
    if given is not None and not binary:
        raise ValueError(
            f"{caller}: 'prevalence' is for a binary trait, and the phenotype does not have two values. Set codes such "
            "as -9 to missing"
        )
    return {} if given is None else by_group(caller, "prevalence", given, labels)


def by_group(caller: str, option: str, given: Any, labels: Sequence[str]) -> dict[str, float]:
    """An option that is one share for everyone, or a dict with one for each group."""
    if isinstance(given, Mapping):
        values = {str(key).lower() if isinstance(key, bool) else str(key): value for key, value in given.items()}
    else:
        values = dict.fromkeys(labels, given)
    for label in labels:
        if label not in values:
            raise ValueError(f"{caller}: '{option}' lacks the group {label!r}: give a value for each, or one for all")
        if not is_between(values[label], 0, 1):
            raise ValueError(f"{caller}: '{option}' must be a number between 0 and 1, found {values[label]!r}")
    return {label: float(values[label]) for label in labels}


def is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low < float(value) < high


def _field_names(covariates: Covariates) -> list[str]:
    """Each covariate by its field, where it is one."""
    names = []
    for expr in covariates if isinstance(covariates, list | tuple) else [covariates]:
        source, axes = source_of(expr) if isinstance(expr, hl.Expression) else (None, set())
        if source is not None and axes:
            fields = source.col if isinstance(source, hl.MatrixTable) else source.row
            names.append(next((name for name in fields if source[name] is expr), "an unnamed covariate"))
    return names
