"""The check that a cohort's people were not in the GWAS that a score comes from."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import hail as hl
import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..engine import files
from ..engine.mapping import map_tasks
from ..genotypes.cohorts import Cohort
from ..genotypes.lines import Coding
from ..genotypes.reader import cohort_of
from ..hail_io.internals import source_of
from ..messages import warning
from ..results.record import FitRecord
from ..variants.frames import floats
from ..variants.genome import Genome
from ..weights.weight_files import read_weights
from . import statistics
from .phenotypes import Phenotyped
from .placement import WeightSet, place_weights, stack_weights
from .shared_errors import WINDOW, Sample, SharedError, Stretch, shared_error, stretch_sums
from .totals import total_scores, wanted_sites

_LEAST_PEOPLE, _MOST_PEOPLE = 30, 100_000
_MOST_GROUPS = 12
_MOST_GENOTYPES, _VARIANTS = 4e9, (40_000, 400_000)  # more people show overlap on fewer variants
_RUN = 16 * WINDOW
_HELD_OUT_T = -4.0  # which chance all but never gives the fit's own score with noise
_SAME_SCORE = 1e-8  # in 1 − r²


class Finding(NamedTuple):
    """What a `group` of people, or everyone if that is None, shares with the GWAS numbered `study`."""

    study: int
    group: str | None
    shared: SharedError | None

    def evidence(self) -> str:
        assert self.shared is not None
        share = min(self.shared.correlation / (self.shared.contained * self.shared.scale), 1)
        among = "" if self.group is None else f" in the group {self.group!r}"
        return (
            f"their errors correlate at {self.shared.correlation:.2g} (± {self.shared.error:.1g}) or more{among}, as "
            f"they would if at least {share:.0%} of these people were in it"
        )


def study_columns(number: int) -> tuple[str, str]:
    """The names of a study's z and n in a frame of statistics. Study 0 is the trait's own GWAS."""
    return (f"z_{number}", f"n_{number}") if number else ("z", "n")


def samples_of(
    phenotype: np.ndarray, covariates: np.ndarray, groups: Mapping[str, np.ndarray], column: np.ndarray
) -> dict[str | None, Sample]:
    """Everyone, and each group by itself if they are few. Person i has the genotypes in `column[i]`."""
    largest = sorted(groups, key=lambda label: -len(groups[label]))[:_MOST_GROUPS]
    everyone = np.sort(np.concatenate(list(groups.values())))
    chosen: dict[str | None, np.ndarray] = {None: everyone}
    if len(groups) > 1:
        chosen |= {label: groups[label] for label in largest}
    samples = {}
    for label, rows in chosen.items():
        if len(rows) < _LEAST_PEOPLE + covariates.shape[1]:
            continue
        if len(rows) > _MOST_PEOPLE:
            rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_PEOPLE, replace=False))
        basis = _basis(covariates, [groups[each] for each in largest], rows)
        if (left := statistics.residuals(phenotype[rows], basis)).any():
            samples[label] = Sample(column[rows], basis.astype(np.float32), (left / left.std()).astype(np.float32))
    return samples


def _basis(covariates: np.ndarray, groups: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    return statistics.covariate_basis(np.column_stack([covariates[rows], *(np.isin(rows, each) for each in groups)]))


def find_shared(
    cohort: Cohort, frame: pd.DataFrame, genome: Genome, samples: Mapping[str | None, Sample]
) -> list[Finding]:
    """Each sample against each study of a variant frame that has `study_columns`. This reads the genotypes once."""
    studies = [study_columns(k) for k in range(frame.shape[1]) if study_columns(k)[0] in frame]
    if not samples:
        return [Finding(0, None, None)]
    frame = frame.iloc[spread_runs(len(frame), max(len(each.people) for each in samples.values()))]
    z, ones = np.column_stack([floats(frame, name) for name, _ in studies]), np.ones((len(frame), 1))
    variants = WeightSet.of(frame.reset_index(drop=True), genome, ones, ones * np.nan, [0])
    folder = files.temporary_folder()
    try:
        with cohort.unchanged():
            lines = cohort.lines(*wanted_sites(cohort, [variants]), folder)
            placed = place_weights(variants, lines.frame, cohort.genome, sparse=False, aligned=False)
            placed = placed.take(placed.sign != 0)
            placed = placed.take(np.unique(placed.line, return_index=True)[1])
            tasks = [
                Stretch(part, placed.line[a:b] - start, z[placed.variant[a:b]] * placed.sign[a:b, None])
                for part, start, (a, b) in zip(
                    lines.parts, lines.starts, pairwise(np.searchsorted(placed.line, lines.starts)), strict=False
                )
                if b > a
            ]
            sizes = [frame[n].median() for _, n in studies]
            return findings_in(tasks, lines.coding, samples, sizes) if tasks else [Finding(0, None, None)]
    finally:
        files.remove(folder)


def findings_in(
    tasks: list[Stretch], coding: Coding, samples: Mapping[str | None, Sample], sizes: list[float], repeats: int = 1
) -> list[Finding]:
    """Each sample against studies of these `sizes`. The test allows for so many `repeats` of this call."""
    parts = map_tasks(stretch_sums, tasks, label="Checking overlap", shared=(coding, list(samples.values())))
    sums, n_tests = np.concatenate(list(parts)), len(samples) * len(sizes) * repeats
    return [
        Finding(study, label, shared_error(sums[:, i, study], len(sample.people) / size, n_tests))
        for study, size in enumerate(sizes)
        for i, (label, sample) in enumerate(samples.items())
    ]


def spread_runs(n_variants: int, n_people: int) -> np.ndarray:
    """Runs of neighbouring variants, from all along the genome."""
    n_runs = -(-n_variants // _RUN)
    wanted = min(round(np.clip(_MOST_GENOTYPES / n_people, *_VARIANTS) / _RUN), n_runs)
    return np.flatnonzero(np.isin(np.arange(n_variants) // _RUN, np.arange(wanted) * n_runs // max(wanted, 1)))


def clearest(findings: Sequence[Finding]) -> Finding | None:
    """The strongest of those that call for a refusal. One that names a group comes first."""
    ranked = [
        (each.group is None, each.shared.chance, i)
        for i, each in enumerate(findings)
        if each.shared and each.shared.matters
    ]
    return findings[min(ranked)[2]] if ranked else None


def doubt(findings: Sequence[Finding], names: Sequence[str]) -> str | None:
    """What keeps the check from clearing a cohort that it does not refuse. `names` are those of the studies."""
    for each in findings:
        if each.shared and each.shared.is_suspect:
            return f"The cohort may share people with {names[each.study]}: {each.evidence()}. That would overstate R²."
    for each in findings:
        if each.group is None and not (each.shared and each.shared.can_tell):
            return (
                f"The people or variants are too few to tell whether the cohort was in {names[each.study]}. If it was, "
                "R² is overstated."
            )
    return None


def check_scores(
    caller: str, people: Phenotyped, fits: Any, genotypes: Any, phenotype_expr: hl.Expression | None = None
) -> dict[str, tuple[str, bool]]:
    """Refuse scores whose fit has seen these people. Otherwise each checked score has a verdict, and if it is clear."""
    if fits is None:
        if genotypes is not None:
            raise ValueError(f"{caller}: 'genotypes' serves to check the cohort against a fit's GWAS: give 'fit' too")
        return {}
    named = {str(name): fit for name, fit in fits.items()} if isinstance(fits, Mapping) else None
    named = dict.fromkeys(people.names, fits) if named is None else named
    if not all(isinstance(fit, FitRecord) and name in people.names for name, fit in named.items()):
        raise ValueError(f"{caller}: 'fit' must be a Fit, or a dict of them by the scores' names, {people.names[:10]}")
    cohort = cohort_of(
        _entries_of(caller, phenotype_expr) if genotypes is None else genotypes,
        presumed=next((fit.genome for fit in named.values()), None),
    )
    verdicts: dict[str, tuple[str, bool]] = {}
    for fit in {id(fit): fit for fit in named.values()}.values():
        names = [name for name in named if named[name] is fit]
        verdicts |= dict.fromkeys(names, _check_fit(caller, people, names, fit, cohort))
    for text in dict.fromkeys(text for text, is_clear in verdicts.values() if not is_clear):
        warning(f"{caller}: {text}")
    return verdicts


def _check_fit(caller: str, people: Phenotyped, names: list[str], fit: FitRecord, cohort: Cohort) -> tuple[str, bool]:
    scores, column = people.scores[:, [people.names.index(name) for name in names]], _columns(people, cohort)
    usable = people.known & np.isfinite(scores).any(axis=1)
    if (lacking := (usable & (column < 0)).sum()) > usable.sum() / 2:
        raise ValueError(f"{caller}: 'genotypes' lacks {lacking:,} of the {usable.sum():,} people; check their IDs")
    groups = {label: rows[usable[rows] & (column[rows] >= 0)] for label, rows in people.groups.items()}
    frame, is_whole = _statistics_of(fit)
    findings = find_shared(cohort, frame, fit.genome, samples_of(people.phenotype, people.covariates, groups, column))
    studies = ["the fit's GWAS", *["one of the fit's auxiliary GWAS"] * frame.shape[1]]
    if (found := clearest(findings)) is None:
        old = (
            "This fit does not keep all of its GWAS's statistics, so some overlap with the cohort may have been missed."
        )
        text = doubt(findings, studies) or (None if is_whole else old)
        return text or "None was found, though a partial overlap can be missed.", text is None

    with cohort.unchanged():
        own = total_scores(cohort, stack_weights([read_weights(fit)]), aligned=False).scores[column, 0]
    largest, everyone = sorted(groups.values(), key=len)[-_MOST_GROUPS:], np.concatenate(list(groups.values()))
    for name, score in zip(names, scores.T, strict=True):
        rows = everyone[np.isfinite(score[everyone])]
        if not is_held_out(score[rows], own[rows], people.phenotype[rows], _basis(people.covariates, largest, rows)):
            others = f" If {name!r} is not from this fit, give fit={{name: fit}}." * (len(names) > 1)
            raise ValueError(
                f"{caller}: the cohort shares people, or close relatives, with {studies[found.study]}: "
                f"{found.evidence()}. The score's accuracy in them is overstated. Leave those people out, or use "
                f"cross_fit, which scores each person without their own data.{others}"
            )
    return "These people were in the GWAS, but their scores were fitted without them.", True


def is_held_out(score: np.ndarray, own: np.ndarray, phenotype: np.ndarray, basis: np.ndarray) -> bool:
    """Whether a score left out the people whom the fit's `own` score has seen.

    Then own ≈ score + h·(phenotype − score), so that with both in a regression the score's coefficient is negative. It
    is not for the fit's own score, rescaled or thinned.
    """
    if len(score) < _LEAST_PEOPLE + basis.shape[1]:
        return False
    x, seen, y = statistics.residuals(np.column_stack([score, own, phenotype]), basis).T
    whole, (x, y) = x @ x, statistics.residuals(np.column_stack([x, y]), seen[:, None] / (np.linalg.norm(seen) or 1)).T
    return bool(x @ x > _SAME_SCORE * whole and x @ y * np.sqrt(len(x) / (x @ x) / (y @ y)) < _HELD_OUT_T)


def _statistics_of(fit: FitRecord) -> tuple[pd.DataFrame, bool]:
    """The frame for `find_shared`, and whether it has all that the fit was made from."""
    if len(kept := getattr(fit, "_statistics", ())):
        return pd.DataFrame(kept), True
    return fit.variants, not (fit.provenance["settings"].get("auxiliary") or fit.provenance["settings"]["max_variants"])


def _entries_of(caller: str, phenotype_expr: hl.Expression) -> hl.Expression:
    source = source_of(phenotype_expr)[0]
    fields = [name for name in ("GT", "DS", "dosage") if isinstance(source, hl.MatrixTable) and name in source.entry]
    if source is None or not fields:
        raise ValueError(
            f"{caller}: checking the cohort against the fit's GWAS takes its genotypes. Give 'genotypes' as for score, "
            "such as genotypes=mt.GT"
        )
    return source[fields[0]]


def _columns(people: Phenotyped, cohort: Cohort) -> np.ndarray:
    """Where each person is among the genotypes, or -1."""
    if people.keys == cohort.keys:
        return np.arange(len(people.keys))
    return pc.fill_null(pc.index_in(people.keys.lines, cohort.keys.lines), -1).to_numpy()
