"""A GWAS on a panel's variants, checked as far as can be without LD."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..variants.alignment import (
    NO_STATISTIC,
    NOT_IN_PANEL,
    OTHER_ALLELES,
    OTHER_CONTIG,
    UNKNOWN_STRAND,
    Paired,
    match_variants,
    orient,
    pair_variants,
)
from ..variants.fates import USED, Fates, list_counts
from ..variants.frames import KEY_COLUMNS, encode, floats
from ..variants.genome import Genome
from . import qc
from .gwas import Z_BOUND, Gwas

__all__ = ["Matched", "match_gwas", "match_variants"]

MIN_INFO = 0.6
MIN_ALLELE_COUNT = 5
_MAX_N_FACTOR = 3
_HEAVY_LOSS = 0.5

_LOW_INFO = f"imputation INFO below {MIN_INFO}"
_OTHER_FREQUENCY = "frequency differs from the panel's"
_OTHER_BUILD = "the two may be on different genome builds: check reference_genome, or use liftover"
_LIKELY_CAUSES = {
    NOT_IN_PANEL: f"they may come from different arrays, or {_OTHER_BUILD}",
    OTHER_CONTIG: "they cover different chromosomes, or name them differently",
    OTHER_ALLELES: f"the alleles may be coded differently (such as 1/2), or {_OTHER_BUILD}",
    UNKNOWN_STRAND: "the GWAS mixes strands, and its frequencies do not tell them apart",
    NO_STATISTIC: "the regression gave no estimate for them",
    _LOW_INFO: "the column read as INFO may hold something else",
    _OTHER_FREQUENCY: "the column read as the effect allele's frequency may hold something else",
}


@dataclass(frozen=True)
class Matched:
    """Statistics of the panel's alt, in panel order: GWAS row `rows[i]` is panel row `index[i]`.

    A standardised effect times `scale` is a weight per allele, in `units`: "trait", "log odds" or "sd". `implied_sd`
    is the trait's SD if n is right (2 for log odds), and None without standard errors. `frequency` is the GWAS's own.
    By the panel, that is `expected`, at a distance of `fst`, and a share `within` of 2f(1 − f) is within populations.
    `notes` are counts that need no action; `cautions` may.
    """

    gwas: Gwas
    rows: np.ndarray
    index: np.ndarray
    z: np.ndarray
    n: np.ndarray
    frequency: np.ndarray
    scale: np.ndarray
    units: str
    implied_sd: float | None
    cautions: list[str]
    notes: dict[str, int]
    row_fates: Fates
    at_stake: int
    within: np.ndarray
    expected: np.ndarray
    fst: float = np.nan

    def drop(self, mask: np.ndarray, cause: str) -> "Matched":
        """Without the matched variants in `mask`, which are counted under `cause`."""
        if not mask.any():
            return self
        kept = {
            name: getattr(self, name)[~mask]
            for name in ("rows", "index", "z", "n", "frequency", "scale", "within", "expected")
        }
        return replace(self, row_fates=self.row_fates.lose(self.rows[mask], cause), **kept)

    def qc(self) -> pd.DataFrame:
        """The rows of the source by cause of loss, in the order of the checks, and last those used."""
        counts = dict(self.gwas.lost)
        for cause, count in (self.row_fates.lost() | {USED: len(self.rows)}).items():
            counts[cause] = counts.get(cause, 0) + count
        return pd.DataFrame({"cause": list(counts), "variants": list(counts.values())})

    def fates(self) -> pd.DataFrame:
        """The GWAS's variants, as it names them and on its genome, each with its `fate`."""
        return self.gwas.frame[[*KEY_COLUMNS, "rsid"]].assign(fate=self.row_fates.labels())


def match_gwas(gwas: Gwas, variants: pd.DataFrame, genome: Genome) -> Matched:
    """Match a GWAS to the variant frame of a panel of one population, and drop the variants that fail QC."""
    return check_gwas(align_gwas(gwas, variants, genome), variants, genome)


def align_gwas(gwas: Gwas, variants: pd.DataFrame, genome: Genome, paired: Paired | None = None) -> Matched:
    """The steps that need not know the GWAS's ancestry. The variants may have been `paired` already."""
    found = orient(paired or pair_variants(gwas.frame, gwas.genome, variants, genome), gwas.frame, variants)
    _refuse_strangers(gwas, genome, found.fates, len(found.rows), found.at_stake)
    z, n, info = (floats(gwas.frame, name)[found.rows] for name in ("z", "n", "info"))
    matched = Matched(
        gwas=gwas,
        rows=found.rows,
        index=found.index,
        z=z * found.sign,
        n=n * np.where(info >= MIN_INFO, np.minimum(info, 1), 1),  # imputation costs the power of that many people
        frequency=found.frequency,
        scale=np.full(len(z), np.nan),
        units="sd",
        implied_sd=None,
        cautions=found.cautions,
        notes=found.notes,
        row_fates=found.fates,
        at_stake=found.at_stake,
        within=np.ones(len(z)),
        expected=floats(variants, "frequency")[found.index],
    )
    return _require_some(_check_counts(matched.drop(info < MIN_INFO, _LOW_INFO)))


def _require_some(matched: Matched) -> Matched:
    if not len(matched.rows):
        raise ValueError(f"no variant of the GWAS passes QC ({list_counts(matched.row_fates.lost())})")
    return matched


def check_gwas(matched: Matched, variants: pd.DataFrame, genome: Genome) -> Matched:
    """QC against the frequencies that are expected from the panel, and each variant's scale."""
    outliers, fst = qc.compare_frequencies(matched.frequency, matched.expected)
    matched = replace(matched, fst=fst or np.nan).drop(outliers, _OTHER_FREQUENCY)
    matched = _require_some(_with_scale(matched, variants, genome))
    if len(matched.rows) < _HEAVY_LOSS * matched.at_stake:
        loss = _explain_loss(matched.row_fates, matched.at_stake)
        caution = f"Only {len(matched.rows):,} of a possible {matched.at_stake:,} variants are used. {loss}."
        matched = replace(matched, cautions=[*matched.cautions, caution])
    return matched


def _refuse_strangers(gwas: Gwas, genome: Genome, fates: Fates, n_matched: int, at_stake: int) -> None:
    """Refuse a GWAS that shares no variants with the panel, or only as many as chance would give."""
    mismatched = fates.lost().get(OTHER_ALLELES, 0)
    by_chance = mismatched >= 10 and 2 * mismatched > n_matched and n_matched + mismatched < 0.2 * at_stake
    if n_matched and not by_chance:
        return
    if gwas.genome.conflicts_with(genome):
        reason = (
            f"The GWAS is on {gwas.genome} and the panel on {genome}, and rsIDs do not link these genome builds: "
            "use liftover with a chain file"
        )
    elif by_chance:
        reason = f"At {mismatched:,} shared positions the alleles differ, so {_OTHER_BUILD}"
    elif gwas.frame["position"].isna().all() and NOT_IN_PANEL in fates.lost():
        reason = "The GWAS has no positions, and its rsIDs are not the panel's: use a panel that has rsIDs"
    else:
        reason = _explain_loss(fates, at_stake)
    shared = f"only {n_matched:,} variants, as by chance" if n_matched else "no variants"
    raise ValueError(f"the GWAS and the panel share {shared}. {reason}.")


def _explain_loss(fates: Fates, at_stake: int) -> str:
    lost = fates.lost()
    # A GWAS larger than the panel must have rows that the panel lacks. Only those beyond that number need explaining.
    suspect = {cause: count for cause, count in lost.items() if cause not in (NOT_IN_PANEL, OTHER_CONTIG)}
    suspect[NOT_IN_PANEL] = at_stake - int(fates.used.sum()) - sum(suspect.values())
    worst = max(suspect, key=suspect.__getitem__) if at_stake else OTHER_CONTIG
    return f"Lost: {list_counts(lost)}. Likely cause: {_LIKELY_CAUSES.get(worst, worst)}"


def _check_counts(matched: Matched) -> Matched:
    matched = matched.drop(~(np.isfinite(matched.n) & (matched.n > 0)), "no sample size")
    if len(matched.n):
        ceiling = _MAX_N_FACTOR * np.quantile(matched.n, 0.99, method="higher")
        matched = matched.drop(matched.n > ceiling, "sample size far above the others'")
    copies = 2 * matched.n * np.minimum(matched.frequency, 1 - matched.frequency)
    return matched.drop(copies < MIN_ALLELE_COUNT, f"fewer than {MIN_ALLELE_COUNT} copies of the minor allele")


def _with_scale(matched: Matched, variants: pd.DataFrame, genome: Genome) -> Matched:
    """Find each variant's scale, from its standard error where it has one, and check that against its frequency."""
    gwas, n = matched.gwas, matched.n
    codes, contigs = encode(variants["contig"])
    on_x = np.array([genome.is_x(contig) for contig in contigs], bool)[codes[matched.index]]
    has_frequency = ~np.isnan(matched.frequency)
    frequency = np.where(has_frequency, matched.frequency, matched.expected)
    sd = qc.genotype_sd(np.where((frequency > 0) & (frequency < 1), frequency, np.nan), on_x)
    sd = sd * np.sqrt(matched.within)
    error = floats(gwas.frame, "standard_error")[matched.rows]
    if not (error > 0).any():
        if gwas.binary and (gwas.n_cases is not None or gwas.description.get("n", "").startswith("effective")):
            matched, sd = replace(matched, units="log odds"), sd / 2  # with the effective n, log odds have an SD of 2
        return replace(matched, scale=1 / sd).drop(np.isnan(sd), "no frequency or standard error")

    def scale_at(n: np.ndarray) -> np.ndarray:
        return np.where(error > 0, error, np.nan) * np.sqrt(n + matched.z**2)

    notes, cautions = dict(matched.notes), list(matched.cautions)
    if not gwas.n_per_variant:
        share = qc.share_of_sample(np.where(has_frequency, scale_at(n) * sd, np.nan), on_x)
        n = n * share
        if (share < 1).any():
            notes["n lowered to suit the standard error"] = int((share < 1).sum())
    scale = scale_at(n)
    implied_sd = _overall(scale * sd, on_x)
    if gwas.binary and implied_sd is not None:
        n, factor, caution = _as_log_odds(gwas, n, implied_sd)
        scale = factor * scale_at(n)
        implied_sd = _overall(scale * sd, on_x)
        cautions += caution
    outliers = qc.inconsistent(scale * sd, on_x)
    usual = qc.typical(scale * sd, on_x)
    scale = np.where(np.isnan(scale), np.where(np.isnan(usual), implied_sd or np.nan, usual) / sd, scale)
    units = "log odds" if gwas.binary else "trait"
    matched = replace(matched, n=n, scale=scale, units=units, implied_sd=implied_sd, notes=notes, cautions=cautions)
    matched = _beyond_p(matched, error).drop(outliers, "standard error does not fit n and frequency")
    return matched.drop(~np.isfinite(matched.scale), "no frequency or standard error")


def _beyond_p(matched: Matched, error: np.ndarray) -> Matched:
    """Where p was too small to be written, z is only a bound, and the effect tells how far beyond it z lies."""
    gwas, size = matched.gwas, np.abs(matched.z)
    bounded = np.isnan(error) & (size >= float(gwas.description.get(Z_BOUND, "inf")))
    implied = np.abs(floats(gwas.frame, "beta")[matched.rows]) * np.sqrt(matched.n) / matched.scale
    return replace(matched, z=np.where(bounded & (implied > size), np.sign(matched.z) * implied, matched.z))


def _overall(implied_sd: np.ndarray, on_x: np.ndarray) -> float | None:
    known = np.isfinite(implied_sd)
    chosen = known & ~on_x if (known & ~on_x).any() else known
    return float(np.median(implied_sd[chosen])) if known.any() else None


def _as_log_odds(gwas: Gwas, n: np.ndarray, implied_sd: float) -> tuple[np.ndarray, float, list[str]]:
    """The effective n of a binary trait, the factor that makes its effects log odds, and any caution.

    Log odds with the effective n imply an SD of 2. With the total n they imply more. A linear model of a 0/1 trait
    implies 2u(1 - u), where u is the share of cases.
    """
    if gwas.n_cases is None or gwas.n_controls is None:
        if implied_sd < 2.2:
            return n, 1, []
        n = n * (2 / implied_sd) ** 2
        return n, 1, [
            "The trait is binary, and n looks like the total of cases and controls. The effective n, about "
            f"{np.median(n):,.0f}, was estimated from the standard errors: pass n_cases and n_controls to be exact."
        ]  # fmt: skip
    variance = gwas.n_cases * gwas.n_controls / (gwas.n_cases + gwas.n_controls) ** 2
    return n, 1 / variance if 2 / 3 < implied_sd / (2 * variance) < 1.5 else 1, []
