"""The report on a score in a cohort. All that it shows are summaries of `min_count` people or more."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import hail as hl
import numpy as np
import pandas as pd
from scipy.stats import norm

from .. import __version__
from ..engine import files
from ..hail_io.internals import source_of
from ..hail_io.samples_table import Shape
from ..plot import distributions as draw
from ..plot.canvas import N_STYLES
from ..results import liability, summary
from ..results.measures import tops_among, with_ends
from ..results.record import FitRecord
from ..scoring import statistics
from ..scoring.accuracy import TOP, measure
from ..scoring.phenotypes import ByGroup, Covariates, Phenotyped
from ..scoring.risk import liability_model
from ..scoring.sample_overlap import check_scores
from ..variants.fates import list_counts
from .markup import WIDTH, Html, check_target, facts, figure, note, table, tag, write_page

_CALLER = "cohort_report"
_MAX_SCORES = 10
_QUANTILES = 10
_PERCENTILES = np.array([1, 10, 50, 90, 95, 99])
_GROUPS_ACROSS = 3
_PARTLY_FOUND = 0.9
_MEASURES = {
    "odds_ratio": "Odds ratio per SD of the score",
    "beta_per_sd": "Change in the trait per SD of the score",
    "auc": "AUC of the score",
    "auc_full": "AUC of the score and covariates",
    "auc_gain": "AUC gained over the covariates",
    "nagelkerke_r2": "Nagelkerke R²",
    "liability_r2": "Liability R²",
    "r2": "R² after covariates",
    "r2_gain": "R² gained over the covariates",
    "slope": "Calibration slope",
}


class _Group(NamedTuple):
    """One score in one group. `prevalence` is as given, or None."""

    score: np.ndarray
    phenotype: np.ndarray
    covariates: np.ndarray
    prevalence: float | None


def cohort_report(
    score_expr: hl.Expression,
    phenotype_expr: hl.Expression,
    path: files.AnyPath,
    *,
    covariates: Covariates = None,
    group: hl.Expression | None = None,
    prevalence: ByGroup | None = None,
    top: float | Sequence[float] = TOP,
    fit: FitRecord | Mapping[str, FitRecord] | None = None,
    genotypes: Any = None,
    overlap: hl.StructExpression | None = None,
    name: str = "",
    min_count: int = 10,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write one self-contained HTML page on how a score performs in each group of a cohort.

    Examples
    --------
    >>> mt = hst.simulate_example().cohort
    >>> accuracy = hst.cohort_report(
    ...     mt.genetic_value, mt.is_case, "cohort.html", group=mt.group, prevalence=0.2
    ... )  # doctest: +SKIP

    Notes
    -----
    The page has the measures of :func:`evaluate_scores`, the trait by quantile of the score, calibration, absolute
    risks, the score's distributions, and how much of the score was found. It opens with no network.

    It holds no individual-level data. Each number and each point is a summary of `min_count` people or more, and
    densities are drawn from the means of that many neighbouring scores. A group with fewer people, cases or controls is
    left out and not named.

    Parameters
    ----------
    score_expr, phenotype_expr, covariates, group, prevalence, top, fit, genotypes
        As in :func:`evaluate_scores`, with up to 10 scores and 28 groups.
    path : :obj:`str`
        The file to write, wherever Hail can.
    overlap : :class:`.StructExpression`, optional
        The global ``overlap`` of the Table from :func:`score`. It is found by itself if the scores are that Table's.
    name : :obj:`str`
        The trait's name. By default the fit's.
    min_count : :obj:`int`
        The fewest people that anything on the page may rest on, from 5 up. Some biobanks ask for 20.
    overwrite : :obj:`bool`
        Replace a file at `path`.

    Returns
    -------
    :class:`pandas.DataFrame`
        The page's measures, as :func:`evaluate_scores` gives them.
    """
    check_target(path, overwrite)
    cohort = Phenotyped.of(_CALLER, score_expr, phenotype_expr, covariates, group)
    return write_cohort_report(
        cohort,
        path,
        check=lambda shown: check_scores(_CALLER, shown, fit, genotypes, phenotype_expr),
        prevalence=prevalence,
        top=top,
        fit=fit,
        overlaps=_overlaps(overlap, score_expr, cohort.names),
        name=name,
        min_count=min_count,
        overwrite=overwrite,
    )


def write_cohort_report(
    cohort: Phenotyped,
    path: files.AnyPath,
    *,
    check: Callable[[Phenotyped], Mapping[str, tuple[str, bool]]],
    prevalence: ByGroup | None = None,
    top: float | Sequence[float] = TOP,
    fit: FitRecord | Mapping[str, FitRecord] | None = None,
    overlaps: dict[str, hl.Struct] | None = None,
    name: str = "",
    min_count: int = 10,
    overwrite: bool = False,
) -> pd.DataFrame:
    """`cohort_report` of people in separate groups. `check` gives the verdicts of `check_scores` on those shown."""
    check_target(path, overwrite)
    if not (isinstance(min_count, Integral) and min_count >= 5):
        raise ValueError(f"{_CALLER}: 'min_count' must be a whole number from 5 up, found {min_count!r}")
    if len(cohort.names) > _MAX_SCORES:
        raise ValueError(f"{_CALLER}: a page has room for {_MAX_SCORES} scores, found {len(cohort.names):,}")
    page = _Page.of(cohort, prevalence, int(min_count), overlaps or {})
    accuracy = page.withheld(measure(_CALLER, page.cohort, prevalence, top))
    checks = check(page.cohort)

    sections: dict[str, Iterable[Html]] = {"People": page.people(checks)}
    for score, rows in accuracy.groupby("score", sort=False):
        prefix = f"{score}: " if len(cohort.names) > 1 else ""
        own = fit.get(score) if isinstance(fit, Mapping) else fit
        sections |= {prefix + heading: parts for heading, parts in page.sections(score, rows, own).items()}
    sections["Methods"] = page.methods()
    trait = str(name) or (fit.name if isinstance(fit, FitRecord) else "")
    title = f"Polygenic score{f' for {trait}' if trait else ''} in a cohort"
    write_page(path, title, list(page.cautions(accuracy, checks)), sections)
    return accuracy


def _overlaps(overlap: Any, score_expr: hl.Expression, names: list[str]) -> dict[str, hl.Struct]:
    """What `score` found of each score, by name."""
    source = source_of(score_expr)[0]
    if overlap is None:
        if not (isinstance(source, hl.Table) and "overlap" in source.globals and source.row.get("score") is score_expr):
            return {}
        overlap = source.index_globals().overlap
    return overlaps_by_name(overlap, names)


def overlaps_by_name(overlap: Any, names: list[str]) -> dict[str, hl.Struct]:
    value = hl.eval(overlap) if isinstance(overlap, hl.Expression) else overlap
    found: dict[str, Any] = {}
    if isinstance(value, hl.Struct):
        found = {names[0]: value} if "variance_found" in value else dict(value)
    elif isinstance(value, list):
        found = dict(zip(Shape(is_array=True).labels(len(value)), value, strict=True))
    if not all(isinstance(found.get(name), hl.Struct) and "variance_found" in found[name] for name in names):
        raise ValueError(
            "cohort_report: 'overlap' must be the global of that name in the Table from score, for the same scores: "
            "scores.overlap, or scores.overlap.height for one of several"
        )
    return {name: found[name] for name in names}


@dataclass(frozen=True)
class _Page:
    """`cohort` has only the groups that can be shown, and in them the people who have every score."""

    cohort: Phenotyped
    prevalences: dict[str, float]
    min_count: int
    overlaps: dict[str, hl.Struct]
    n_hidden_groups: int

    @classmethod
    def of(cls, cohort: Phenotyped, prevalence: ByGroup | None, least: int, overlaps: dict[str, hl.Struct]) -> "_Page":
        complete, shown = cohort.known & np.isfinite(cohort.scores).all(axis=1), {}
        for label, members in cohort.groups.items():
            members = members[complete[members]]
            cases = cohort.phenotype[members].sum() if cohort.binary else least
            if min(cases, len(members) - cases) >= least:
                shown[label] = members
        if not shown:
            needed = f"{least} cases and {least} controls" if cohort.binary else f"{2 * least} people"
            raise ValueError(f"cohort_report: no group has the {needed} that it takes to show one: merge the groups")
        if len(shown) > N_STYLES:
            raise ValueError(f"cohort_report: 'group' may have {N_STYLES} values, found {len(shown):,}: merge them")
        kept = replace(cohort, groups=shown)
        return cls(
            kept, kept.prevalences("cohort_report", prevalence), least, overlaps, len(cohort.groups) - len(shown)
        )

    def withheld(self, accuracy: pd.DataFrame) -> pd.DataFrame:
        """Without the odds ratios of tops, or of rests, that have too few people."""
        for column, percent in tops_among(accuracy.columns).items():
            few = accuracy["n"] * min(percent, 100 - percent) / 100 < self.min_count
            accuracy.loc[few, with_ends(column)] = np.nan
        return accuracy

    def cautions(self, accuracy: pd.DataFrame, checks: Mapping[str, tuple[str, bool]]) -> Iterable[str]:
        if len(checks) < len(self.cohort.names):
            yield (
                "The cohort was not checked for people of the GWAS. Any such people overstate every measure here, "
                "unless the scores were cross-fitted."
            )
        yield from dict.fromkeys(text for text, is_clear in checks.values() if not is_clear)
        for row in accuracy[accuracy["slope"] < -2 * accuracy["slope_se"]].itertuples():
            yield (
                f"The trait falls as {row.score} rises in the group {row.group}, which R² does not show: check the "
                "effect alleles and the coding of the phenotype."
            )
        for name, found in self.overlaps.items():
            if found.variance_found < _PARTLY_FOUND:
                yield f"The cohort's variants carry only {found.variance_found:.0%} of the variance of {name}."

    def people(self, checks: Mapping[str, tuple[str, bool]]) -> Iterable[Html]:
        cohort = self.cohort
        shown = np.concatenate(list(cohort.groups.values()))
        left_out = len(cohort.keys) - len(shown)
        count = f"Under {self.min_count}" if left_out < self.min_count else f"{left_out:,}"
        yield facts(
            {
                "People": len(shown),
                "Cases": int(cohort.phenotype[shown].sum()) if cohort.binary else None,
                "Left out": f"{count}, who lack a value or are in too small a group" if left_out else None,
                "Groups too small to show": self.n_hidden_groups or None,
                "Covariates": ", ".join(cohort.covariate_names) or "none",
                **{f"People in the GWAS{f' of {name}' * (len(cohort.names) > 1)}": checks[name][0] for name in checks},
            }
        )

    def sections(self, name: str, rows: pd.DataFrame, fit: FitRecord | None) -> dict[str, Iterable[Html]]:
        cohort, score = self.cohort, self.cohort.scores[:, self.cohort.names.index(name)]
        groups = {
            label: _Group(score[at], cohort.phenotype[at], cohort.covariates[at], self.prevalences.get(label))
            for label, at in cohort.groups.items()
        }
        sections = {"Accuracy": self._accuracy(rows, fit)}
        if varying := {label: each for label, each in groups.items() if np.ptp(each.score)}:
            sections["The trait by score"] = self._by_score(varying)
            sections["Distribution"] = self._distribution(varying)
        if name in self.overlaps:
            sections["Variants found"] = _variants_found(self.overlaps[name])
        return sections

    def _accuracy(self, rows: pd.DataFrame, fit: FitRecord | None) -> Iterable[Html]:
        tops = {name: f"Odds ratio, top {percent:g}% to the rest" for name, percent in tops_among(rows.columns).items()}
        labels = {"odds_ratio": "", **tops, **_MEASURES}
        if not self.cohort.covariates.shape[1]:
            labels = {name: labels[name] for name in labels if not name.endswith(("_gain", "_full"))} | {"r2": "R²"}
        rows = rows.assign(slope_low=rows["slope"] - 1.96 * rows["slope_se"])
        rows = rows.assign(slope_high=rows["slope"] + 1.96 * rows["slope_se"])
        counts = {"n": "People", "n_cases": "Cases", "prevalence": "Prevalence given"}
        if "prevalence" in rows:
            rows = rows.assign(prevalence=[f"{100 * each:g}%" for each in rows["prevalence"]])
        places = {name: _places(name, rows[name]) for name in labels if name in rows}
        for start in range(0, len(rows), _GROUPS_ACROSS):
            records = rows[start : start + _GROUPS_ACROSS].to_dict("records")
            lines = [[label, *(row[name] for row in records)] for name, label in counts.items() if name in rows]
            lines += [[labels[name], *(_estimate(row, name, places[name]) for row in records)] for name in places]
            yield tag("div", table(["", *(row["group"] for row in records)], lines), css="wide")
        dashes = " A dash marks what the group has too few people or cases to give."
        scale = "the log odds" if self.cohort.binary else "the trait"
        yield note(
            "Brackets hold 95% intervals."
            + dashes * bool(rows[list(places)].isna().any(axis=None))
            + f" The calibration slope is the change in {scale} for a unit of score: 1 if the score is calibrated."
            + " A plain R² is of case status, and so depends on the group's share of cases." * self.cohort.binary
        )
        if fit is not None and not np.isnan(fit.r2) and self.cohort.binary == (fit.units == "log odds"):
            scale = " in a sample of as many cases as controls" * self.cohort.binary
            expected = summary.with_interval(fit.r2, fit.r2_interval)
            yield note(f"In new people like the GWAS's, the fit expects an R² of {expected}{scale}.")

    def _by_score(self, groups: Mapping[str, _Group]) -> Iterable[Html]:
        binary, legend = self.cohort.binary, len(self.cohort.groups) > 1
        count = min(_QUANTILES, min(len(each.score) for each in groups.values()) // self.min_count)
        means, calibrated, risks = {}, {}, []
        for label, (score, trait, covariates, prevalence) in groups.items():
            means[label] = draw.by_quantile(score, trait, count, binary)
            if binary:
                share = prevalence or trait.mean()
                mean, sd, correlation = liability_model(score, trait, share)
                predicted = liability.risk((score - mean) / sd, correlation, share)
                at_percentiles = liability.risk(norm.ppf(_PERCENTILES / 100), correlation, share)
                risks.append([label, *(_percent(each) for each in (share, *at_percentiles))])
            else:
                basis = statistics.covariate_basis(covariates)
                predicted, trait = statistics.residuals(np.column_stack([score, trait]), basis).T
            calibrated[label] = draw.against_prediction(predicted, trait, count, binary, prevalence)
        means, calibrated = (
            {label: points[points["count"] >= self.min_count] for label, points in each.items()}
            for each in (means, calibrated)
        )
        yield figure(draw.draw_quantiles(means, legend, binary, count, None, "The trait by quantile", WIDTH, 360))
        yield note("Each group is cut at its own quantiles. Nothing is adjusted for covariates.")
        yield figure(draw.draw_calibration(calibrated, legend, binary, "Calibration", WIDTH, 420))
        if not binary:
            yield note(
                "The score and the trait are both adjusted for any covariates. A calibrated score in the trait's units "
                "follows the dashed line."
            )
            return
        yield note(
            "Risks are from a liability threshold model that is fitted in each group, so the dashed line tests the "
            "model's shape. The calibration slope in the table tests the score's own scale."
            + " Observed risks are rescaled from the group's share of cases to the prevalence."
            * bool(self.prevalences)
        )
        yield tag("h3", "Absolute risk, at percentiles of the score")
        yield table(["Group", "Prevalence", *(f"{each}{'st' if each == 1 else 'th'}" for each in _PERCENTILES)], risks)
        if not self.prevalences:
            yield note(
                "No prevalence was given, so each group's share of cases stands for it. These risks do not hold in "
                "the population if cases were sought out."
            )

    def _distribution(self, groups: Mapping[str, _Group]) -> Iterable[Html]:
        blurred = {label: self._blurred(each.score) for label, each in groups.items()}
        yield figure(draw.draw_densities(blurred, len(self.cohort.groups) > 1, "Score", "By group", WIDTH, 320))
        header, rows = (
            ["Group", "Mean", "SD"],
            [[key, each.score.mean(), each.score.std()] for key, each in groups.items()],
        )
        if self.cohort.binary:
            z = np.concatenate([(each.score - each.score.mean()) / each.score.std() for each in groups.values()])
            case = np.concatenate([each.phenotype for each in groups.values()]) == 1
            sides = {"controls": self._blurred(z[~case]), "cases": self._blurred(z[case])}
            yield figure(draw.draw_densities(sides, True, "Score, standardised in each group", "By status", WIDTH, 320))
            header += ["Mean in cases", "Mean in controls", "Area that their densities share"]
            for row, each in zip(rows, groups.values(), strict=True):
                cases, controls = each.score[each.phenotype == 1], each.score[each.phenotype == 0]
                distance = abs(cases.mean() - controls.mean()) / (np.sqrt((cases.var() + controls.var()) / 2) or 1e-30)
                row += [cases.mean(), controls.mean(), f"{2 * norm.cdf(-distance / 2):.0%}"]
        yield table(header, rows)

    def _blurred(self, scores: np.ndarray) -> np.ndarray:
        """Each score as the mean of a run of `min_count` or more in order."""
        run = np.minimum(np.arange(len(scores)) // self.min_count, len(scores) // self.min_count - 1)
        return (np.bincount(run, np.sort(scores)) / np.bincount(run))[run]

    def methods(self) -> Iterable[Html]:
        text = (
            f"We evaluated the score in each group with hail_selftrain {__version__}. R² is the squared partial "
            "correlation of the score and the trait given any covariates, with Fisher's interval. Effects per standard "
            "deviation (SD) use the SD of the score in the group. "
        )
        if self.cohort.binary:
            text += (
                "Odds ratios are from logistic regression with the covariates, with Wald intervals; those of the top "
                "percentiles compare them with the rest of the group. The area under the ROC curve (AUC) of the score "
                "is after regressing out the covariates, with DeLong's interval. Nagelkerke's R² compares the logistic "
                "models with and without the score. The area that cases and controls share is that of two normal "
                "densities with their means and their mean variance. "
            )
        if self.prevalences:
            text += "Liability R² is the gain over the covariates, corrected for the share of cases (Lee et al. 2012). "
        if factors := ", ".join(dict.fromkeys(f"{each:.2f}" for each in self.cohort.inflation.values())):
            text += f"For cross-fitted scores, the measures' variances were multiplied by {factors}."
        yield tag("p", text.strip(), css="methods")
        yield note(f"Every number and point on this page is a summary of {self.min_count} people or more.")


def _variants_found(found: hl.Struct) -> Iterable[Html]:
    whole, on_contigs = f"{found.variance_found:.1%}", f"{found.variance_found_on_contigs:.1%}"
    yield facts(
        {
            "Variants": f"{found.n_found:,} of {found.n_variants:,} ({found.variants_found:.1%})",
            "Their share of the score's variance": whole,
            "The same, on the cohort's chromosomes": None if on_contigs == whole else on_contigs,
            "Not found": list_counts(dict(found.lost)) or None,
        }
    )


def _percent(risk: float) -> str:
    return f"{risk:.{int(np.clip(-1 - np.floor(np.log10(risk or 1)), 1, 6))}%}"


def _places(name: str, values: pd.Series) -> int:
    """The decimals of a measure in all groups: three figures of the largest."""
    largest = np.abs(values.to_numpy(float, na_value=0)).max()
    least = 2 * name.startswith("odds_ratio")
    return int(np.clip(2 - np.floor(np.log10(largest or 1)), least, 4 if "r2" in name or "auc" in name else 12))


def _estimate(row: Mapping[str, Any], name: str, places: int) -> str:
    value, low, high = (row.get(column, np.nan) for column in with_ends(name))
    if np.isnan(value):
        return "–"
    return f"{value:.{places}f}" + ("" if np.isnan(low) else f" ({low:.{places}f} to {high:.{places}f})")
