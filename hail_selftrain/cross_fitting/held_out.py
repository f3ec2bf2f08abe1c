"""Each person's score from the fit that left their fold out, and how accurate those scores are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..engine import files
from ..engine.mapping import map_tasks
from ..hail_io.sample_keys import Keys
from ..ld.populations import EVERYONE
from ..scoring import statistics
from ..scoring.accuracy import TOP, measure
from ..scoring.phenotypes import Phenotyped, groups_of
from ..scoring.sums import Terms, sum_terms
from .people import People
from .regression import in_tasks
from .sites import Sites

_MOST_TASKS = 64
_VERDICT = "The scores are cross-fitted: each comes from a fit that left out its person's fold."


def fold_scores(sites: Sites, weights: np.ndarray, pcs: np.ndarray) -> np.ndarray:
    """Everyone's score by each of the `weights` (variants × folds × traits), less its mean at their ancestry.

    Those means differ from fold to fold by chance, which would be noise once the folds are put together.
    """
    rows, flat = sites.rows, weights.reshape(len(weights), -1)

    def terms(span: slice) -> Terms:
        slope = flat[span].astype(float) * sites.sign[span, None]
        fill = slope * 2 * sites.frequency[span, None]
        return Terms(rows.take(span), np.arange(len(slope)), np.zeros(len(slope), bool), slope, fill)

    spans, layout = in_tasks(rows, _MOST_TASKS), (rows.n_people, sites.coding)
    parts = map_tasks(sum_terms, map(terms, spans), label="Scoring", shared=layout, total=len(spans))
    scores = statistics.residuals(np.asarray(sum(part[0] for part in parts)), statistics.covariate_basis(pcs))
    return scores.reshape(-1, *weights.shape[1:])


@dataclass(frozen=True)
class HeldOut:
    """Cross-fitted scores of one trait, in separate groups."""

    cohort: Phenotyped
    prevalence: float | None

    def accuracy(self, top: float | Sequence[float] = TOP) -> pd.DataFrame:
        return measure("cross_fit", self.cohort, self.prevalence, top)

    def with_everyone(self) -> "HeldOut":
        """With a first group of all the people, unless one group holds them all."""
        everyone, groups = np.arange(len(self.cohort.known)), self.cohort.groups
        if list(groups) == [EVERYONE] and len(groups[EVERYONE]) == len(everyone):
            return self
        groups = {f"{label} (group)" if label == EVERYONE else label: rows for label, rows in groups.items()}
        return replace(self, cohort=replace(self.cohort, groups={EVERYONE: everyone} | groups))

    def report(self, path: files.AnyPath, **options: Any) -> pd.DataFrame:
        from ..report.cohort import write_cohort_report  # only a report waits for the plots to load

        return write_cohort_report(
            self.cohort,
            path,
            check=lambda shown: dict.fromkeys(shown.names, (_VERDICT, True)),
            prevalence=self.prevalence,
            **options,
        )


def held_out_traits(
    keys: Keys,
    people: People,
    scores: np.ndarray,
    by_fold: np.ndarray,
    pcs: np.ndarray,
    labels: np.ndarray,
    prevalences: dict[str, float | None],
) -> list[HeldOut]:
    traits, groups, covariates = [], groups_of("cross_fit", labels), np.hstack([people.covariates, pcs])
    named = people.covariate_names + ["the axes of ancestry that were found"] * bool(pcs.shape[1])
    for trait, (name, y, binary) in enumerate(zip(people.names, people.phenotypes.T, people.binary, strict=True)):
        inflation = {name: _inflation(by_fold[:, :, trait])}
        cohort = Phenotyped(
            keys, [name], scores[:, [trait]], y, binary, covariates, named, ~np.isnan(y), groups, inflation
        )
        traits.append(HeldOut(cohort, prevalences[name]))
    return traits


def _inflation(scores: np.ndarray) -> float:
    """By how much the sampling variance of a cross-fitted correlation exceeds that in new people.

    For scores s = Ke of the noise e, Var e's = tr KK' + tr K²: each pair of people counts twice. The second term is the
    variance that noise gives the scores, which is the jackknife variance of `scores`, people × folds.
    """
    noise, whole = (scores.shape[1] - 1) * scores.var(axis=1).mean(), scores.var(axis=0).mean()
    return 1 + min(float(noise / whole), 1) if whole else 1.0
