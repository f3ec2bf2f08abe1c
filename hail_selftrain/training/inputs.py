"""From a user's Tables to studies: arrays on a panel's variants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import hail as hl
import numpy as np

from ..ld.frequencies import frequency_gap
from ..ld.panel import LDPanel
from ..ld.populations import RELATED
from ..sumstats.ancestry import Coverage, coverage
from ..sumstats.folds import FOLDS, local_maximum
from ..sumstats.gwas import Gwas
from ..sumstats.gwas_tables import read_gwas
from ..sumstats.matching import Matched, align_gwas, check_gwas, match_variants
from ..sumstats.noise import is_selected
from ..sumstats.studies import SumStats, at_rows
from ..variants.alignment import pair_variants
from ..variants.frames import floats
from ..weights.weight_files import read_weights
from .mixing import Ancestry, find_ancestry
from .restriction import panel_rows_in

MIN_PANEL_COPIES = 5
MAX_DRAWS, _LEAST_DRAWS = 256, 16
WRONG_SIGN = "sign or size disagrees with its neighbours in LD"

_NOTABLE_FACTOR = 1.05
_BINARY_FACTOR = 1.4  # covariates and mixed models move a logistic standard error by less than this
_LOG_ODDS_SD = 2
_OWN_PEOPLE_GAP = 0.35  # of the squared gap in frequency that separate people would give
_OPTIONS: dict[str, tuple[Any, float, float, str]] = {
    "seed": (Integral, -1, np.inf, "a whole number from 0 up"),
    "draws": (Integral, -1, MAX_DRAWS + 1, f"0, or a whole number from {_LEAST_DRAWS} to {MAX_DRAWS}"),
    "prevalence": (Real, 0, 1, "a number between 0 and 1"),
    "trait_sd": (Real, 0, np.inf, "a number above 0"),
    "max_variants": (Integral, 0, np.inf, "a whole number from 1 up"),
}


@dataclass(frozen=True)
class Trait:
    """A GWAS matched to the panel, and the same variants as one study. The stated n was multiplied by `n_factor`.

    `ld` is the `panel` as it is weighted to the GWAS's `ancestry`. `scale_is_known` if the trait's SD has settled n.
    """

    name: str
    matched: Matched
    study: SumStats
    n_factor: float
    ancestry: Ancestry
    panel: LDPanel
    ld: LDPanel
    scale_is_known: bool

    def shares_ld_with(self, other: "Trait") -> bool:
        return self.panel is other.panel and self.ancestry.is_like(other.ancestry)

    @cached_property
    def is_selected(self) -> bool:
        return is_selected(self.matched.z)

    @property
    def fst(self) -> float:
        """From the weighted panel, beyond the sampling error of both; NaN without the GWAS's frequencies."""
        return self.matched.fst - 0.25 / self.ld.n_people - 0.25 / float(np.median(self.matched.n))


def check_options(**options: Any) -> None:
    for name, value in options.items():
        kind, low, high, legal = _OPTIONS[name]
        if value is None and name not in ("seed", "draws"):
            continue
        in_range = isinstance(value, kind) and not isinstance(value, bool) and low < float(value) < high
        if not in_range or (name == "draws" and 0 < value < _LEAST_DRAWS):
            raise ValueError(f"'{name}' must be {legal}, found {value!r}")


def by_trait(option: str, given: Any, names: list[str]) -> dict[str, float | None]:
    """An option that is one number for one trait, or a dict of numbers for some of several."""
    if given is not None and not isinstance(given, Mapping) and len(names) > 1:
        raise ValueError(f"'{option}' describes one trait: give a dict of them by name, among {names}")
    values = {str(key): value for key, value in given.items()} if isinstance(given, Mapping) else {names[0]: given}
    if unknown := [key for key in values if key not in names]:
        raise ValueError(f"'{option}' names the trait {unknown[0]!r}, which is not among {names}")
    for value in values.values():
        check_options(**{option: value})
    return {name: None if values.get(name) is None else float(values[name]) for name in names}


def check_binary(gwas: Gwas, prevalence: float | None) -> None:
    if prevalence is not None and not gwas.binary:
        raise ValueError("'prevalence' is for a binary trait, and this GWAS shows none: give n_cases and n_controls")


def single_gwas(table: hl.Table, role: str, **size: float | None) -> Gwas:
    found = read_gwas(table, **size)
    if len(found) != 1:
        raise ValueError(f"{role} must hold one trait, but it holds {len(found)}: select one element of its arrays")
    return found[0]


def rows_among(variants: hl.Table | hl.MatrixTable | None, ld: LDPanel) -> np.ndarray | None:
    """Which of the panel's variants are in this dataset, in either allele order."""
    if variants is None:
        return None
    if not isinstance(variants, (hl.Table, hl.MatrixTable)):
        raise ValueError(f"'variants' must be a Table or MatrixTable of variants, found {type(variants).__name__}")
    return panel_rows_in(variants.rows() if isinstance(variants, hl.MatrixTable) else variants, ld)


def prepare(
    gwas: Gwas, ld: LDPanel, *, name: str = "", wanted: np.ndarray | None = None, trait_sd: float | None = None
) -> Trait:
    paired = pair_variants(gwas.frame, gwas.genome, ld.frame, ld.genome)
    matched, panel = align_gwas(gwas, ld.frame, ld.genome, paired), ld
    ancestry = find_ancestry(matched, panel)
    ld = panel._weighted(ancestry.shares)
    if ld is not panel:  # frequencies settle strands and minor alleles, and must be the GWAS's ancestry's for that
        matched = align_gwas(gwas, ld.frame, ld.genome, paired)
    expected = _coverage(matched, panel, ancestry)
    matched = check_gwas(replace(matched, within=expected.within, expected=expected.frequency), ld.frame, ld.genome)
    if wanted is not None:
        matched = matched.drop(~wanted[matched.index], "not among the variants asked for")
    too_rare = floats(ld.frame, "mac")[matched.index] < MIN_PANEL_COPIES
    matched = matched.drop(too_rare, f"fewer than {MIN_PANEL_COPIES} copies of the minor allele in the panel")
    if not len(matched.index):
        raise ValueError(f"no variant of the GWAS is left to fit:\n{matched.qc().to_string(index=False)}")
    expected, frequency = _coverage(matched, panel, ancestry), best_frequency(matched, ld)
    gap = frequency_gap(matched.frequency, expected.frequency, ld.n_people)
    # A variant that some cohorts lack for its rarity is pooled over the whole sample, in which it varies less.
    gain = expected.enrichment
    heterozygosity = 2 * frequency * (1 - frequency) * expected.within / gain
    matched = replace(matched, n=matched.n * gain, scale=matched.scale * np.sqrt(gain))
    stated_n, matched = matched.n[0], _with_known_sd(matched, trait_sd)
    study = SumStats.of(matched.index, matched.z, matched.n, heterozygosity, gap)
    n_factor = matched.n[0] / stated_n
    return Trait(name, matched, study, n_factor, ancestry, panel, ld, trait_sd is not None or n_factor != 1)


def _coverage(matched: Matched, ld: LDPanel, ancestry: Ancestry) -> Coverage:
    used = ancestry.shares > 0
    frequencies = ld._frequencies(matched.index)[:, used]
    if used.sum() == 1 or np.isnan(frequencies).any():
        return Coverage(frequencies @ ancestry.shares[used], *np.ones((2, len(frequencies))))
    return coverage(frequencies, ancestry.shares[used], matched.n / local_maximum(matched.n))


def is_own_sample(ld: LDPanel, traits: Sequence[Trait]) -> bool:
    """Related people cannot be split into independent groups. If they are the GWAS's own, they need not be."""
    gaps = [ld.n_people * np.mean(trait.study.frequency_gap**2) for trait in traits]
    related = ld.description.get("structure") == RELATED and ld.individual_level
    return related and all(gap < _OWN_PEOPLE_GAP for gap in gaps)


def best_frequency(matched: Matched, ld: LDPanel) -> np.ndarray:
    """The GWAS's frequencies, and the panel's where it gives none."""
    known = (matched.frequency > 0) & (matched.frequency < 1)
    return np.where(known, matched.frequency, floats(ld.frame, "frequency")[matched.index])


def _with_known_sd(matched: Matched, trait_sd: float | None) -> Matched:
    """Replace a misstated n by the one that the standard errors show, where the trait's SD is known."""
    if matched.units == "log odds" and trait_sd is None:
        trait_sd, tolerance = _LOG_ODDS_SD, _BINARY_FACTOR
    elif trait_sd is None:
        return matched
    elif matched.units != "trait" or matched.implied_sd is None:
        raise ValueError(
            "'trait_sd' needs a quantitative trait whose GWAS has effects and standard errors: leave it out"
        )
    else:
        tolerance = _NOTABLE_FACTOR
    factor = (trait_sd / (matched.implied_sd or trait_sd)) ** 2
    if max(factor, 1 / factor) < tolerance or not 0.02 < factor < 50:
        if max(factor, 1 / factor) >= 50 and matched.units == "trait":
            raise ValueError(
                f"'trait_sd' is {trait_sd:g}, but the standard errors and n imply {matched.implied_sd:.3g}: give it in "
                "the units of the GWAS's effects"
            )
        return matched
    n = matched.n * factor
    note = f"effective n from the standard errors, in place of {np.median(matched.n):,.0f}"
    return replace(
        matched,
        n=n,
        scale=matched.scale * np.sqrt((n + matched.z**2) / (matched.n + matched.z**2)),
        implied_sd=trait_sd,
        notes=matched.notes | {note: round(float(np.median(n)))},
    )


def effects_of(weights: Any, trait: Trait, ld: LDPanel) -> np.ndarray:
    """Per-allele weights as effects on the trait's variants."""
    frame, genome = read_weights(weights)
    found = match_variants(frame, genome, ld.frame, ld.genome)
    aligned = at_rows(trait.study.rows, found.index, floats(frame, "weight")[found.rows] * found.sign)
    return (aligned / trait.matched.scale).astype(np.float32)


def outside_effects(outside: Mapping[str, Any], trait: Trait, ld: LDPanel) -> np.ndarray:
    """Other tools' weights as variants × (folds, whole GWAS) × tools."""
    tools = []
    for name, given in outside.items():
        if not (isinstance(given, Sequence) and len(given) == 2 and isinstance(given[0], Sequence)):
            raise ValueError(f"outside[{name!r}] must be (a list of each fold's weights, the whole GWAS's weights)")
        if len(given[0]) != FOLDS:
            raise ValueError(f"outside[{name!r}] needs weights for each of the {FOLDS} folds, found {len(given[0])}")
        effects = np.column_stack([effects_of(weights, trait, ld) for weights in [*given[0], given[1]]])
        if not effects.any():
            raise ValueError(f"outside[{name!r}] has no weight on any variant of this fit")
        if np.unique(effects[:, effects.any(axis=0)], axis=1).shape[1] < effects.any(axis=0).sum():
            raise ValueError(
                f"outside[{name!r}] gives the same weights twice. Each fold needs weights fitted to that fold's "
                "training statistics alone (see export_folds), or the score is judged on data that it has seen"
            )
        tools.append(effects / np.linalg.norm(effects) * np.linalg.norm(trait.study.r))
    return np.stack(tools, axis=2, dtype=np.float32)
