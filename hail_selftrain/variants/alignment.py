"""Matching any list of signed variants to a panel's: sites, then alleles, then strand, then duplicates."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .alleles import Agreement, Alleles, code_alleles, compare
from .fates import Fates
from .frames import floats, text
from .genome import Genome
from .sites import ABSENT, AMBIGUOUS, Sites

NO_STATISTIC = "no usable statistic"
OTHER_CONTIG = "on a chromosome that the panel lacks"
NOT_IN_PANEL = "not in the panel"
OTHER_ALLELES = "alleles differ from the panel's"
SEVERAL_MATCHES = "fits several panel variants"
REVERSED_INDEL = "insertion where the panel has a deletion, or the reverse"
UNKNOWN_STRAND = "A/T or C/G variant on an unknown strand"
DUPLICATE = "duplicate of another row"
CONFLICT = "duplicate rows that disagree"

_SIGNED_COLUMNS = ("z", "weight")
_STRAND_EVIDENCE = 5  # SNPs that must show their strand before A/T and C/G variants are taken to share it
_STRAND_DISSENT = 0.01
_ORDER_EVIDENCE = 100  # SNPs that must share an allele order before an indel in the other order is another variant
_ORDER_DISSENT = 0.001
_FREQUENCY_MARGIN = 0.1  # how far from one half a frequency must be to tell the alleles apart
_OTHER_FREQUENCY = (
    "The frequencies are those of the other allele, not of the effect allele, and were turned round. If it is the "
    "allele columns that are mislabelled, every weight has the wrong sign: check the file's documentation."
)


@dataclass(frozen=True)
class Alignment:
    """Row `rows[i]` of the input is panel row `index[i]`, ascending; its effects times `sign[i]` count the panel's alt.

    `frequency` is the input's, of the panel's alt. `fates` has an entry for every row of the input. `at_stake` is the
    most rows that could have matched, going by the chromosomes that the two share.
    """

    rows: np.ndarray
    index: np.ndarray
    sign: np.ndarray
    frequency: np.ndarray
    fates: Fates
    at_stake: int
    notes: dict[str, int]
    cautions: list[str]


@dataclass(frozen=True)
class _Pairs:
    """Rows of the input beside panel rows."""

    rows: np.ndarray
    index: np.ndarray
    agreement: np.ndarray
    sign: np.ndarray

    def take(self, chosen: np.ndarray) -> "_Pairs":
        return _Pairs(self.rows[chosen], self.index[chosen], self.agreement[chosen], self.sign[chosen])


class Paired(NamedTuple):
    """A match as far as it owes nothing to the panel's frequencies. `signed` are the rows' z or weights."""

    pairs: _Pairs
    fates: Fates
    signed: np.ndarray
    panel: Alleles
    at_stake: int
    by_rsid: np.ndarray
    cautions: list[str]


def match_variants(frame: pd.DataFrame, genome: Genome, variants: pd.DataFrame, panel_genome: Genome) -> Alignment:
    """Match the rows of `frame` to the panel's `variants`, one to one.

    If the frame has `z` or `weight`, rows without one are lost, and duplicates are kept only if they agree in it.
    """
    return orient(pair_variants(frame, genome, variants, panel_genome), frame, variants)


def pair_variants(frame: pd.DataFrame, genome: Genome, variants: pd.DataFrame, panel_genome: Genome) -> Paired:
    signed = next((floats(frame, name) for name in _SIGNED_COLUMNS if name in frame), np.zeros(len(frame)))
    fates = Fates.all_used(len(frame)).lose(~np.isfinite(signed), NO_STATISTIC)

    sites = Sites.of(variants, panel_genome)
    contigs = sites.contig_codes(frame, genome)
    site, by_rsid, cautions = _locate(frame, genome, sites, contigs)
    elsewhere = (contigs == ABSENT) & frame["contig"].notna().to_numpy()
    fates = fates.lose((site == ABSENT) & elsewhere, OTHER_CONTIG).lose(site == ABSENT, NOT_IN_PANEL)
    fates = fates.lose(site == AMBIGUOUS, SEVERAL_MATCHES)

    own, panel = code_alleles(frame, variants)
    rows, index = sites.pairs(np.where(fates.used, site, ABSENT))
    pairs = _Pairs(rows, index, *compare(own.take(rows), panel.take(index)))
    return Paired(*_choose(pairs, panel, fates), signed, panel, _at_stake(sites, contigs, elsewhere), by_rsid, cautions)


def orient(paired: Paired, frame: pd.DataFrame, variants: pd.DataFrame) -> Alignment:
    """The rest of `match_variants`, in which frequencies settle strands."""
    pairs, fates, signed, panel, at_stake, by_rsid, cautions = paired
    palindromic = panel.take(pairs.index).is_palindromic
    panel_frequency = floats(variants, "frequency")[pairs.index]
    given = floats(frame, "frequency")[pairs.rows]
    frequency = np.where(pairs.sign < 0, 1 - given, given)
    meaning = _frequency_meaning(given, frequency, panel_frequency, palindromic)
    if meaning == "other allele":
        frequency = 1 - frequency
        cautions = [*cautions, _OTHER_FREQUENCY]
    side = np.zeros(len(given), np.int8) if meaning == "minor allele" else _side(frequency, panel_frequency)
    strand = _strand(pairs.agreement, panel.take(pairs.index).is_snp, palindromic, side)
    pairs = replace(pairs, sign=pairs.sign * strand)
    frequency = np.where(strand < 0, 1 - frequency, frequency)
    if meaning == "minor allele":
        frequency = np.where(panel_frequency > 0.5, 1 - given, given)
    fates = fates.lose(pairs.rows[pairs.agreement >= Agreement.PARTIAL_FLIPPED], OTHER_ALLELES)
    fates = fates.lose(pairs.rows[strand == 0], UNKNOWN_STRAND)
    left = pairs.take(fates.used[pairs.rows])
    fates = lose_duplicates(fates, left.rows, left.index, signed[left.rows] * left.sign)

    kept = np.flatnonzero(fates.used[pairs.rows])
    kept = kept[np.argsort(pairs.index[kept], kind="stable")]
    pairs = pairs.take(kept)
    masks = {
        "alleles swapped": pairs.sign < 0,
        "strand flipped": (pairs.agreement == Agreement.FLIPPED) | (strand[kept] < 0),
        "A/T or C/G kept": palindromic[kept],
        "matched by rsID": by_rsid[pairs.rows],
    }
    notes = {note: int(mask.sum()) for note, mask in masks.items() if mask.any()}
    return Alignment(pairs.rows, pairs.index, pairs.sign, frequency[kept], fates, at_stake, notes, cautions)


def _locate(
    frame: pd.DataFrame, genome: Genome, sites: Sites, contigs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each row's site, whether it was found by rsID, and any caution."""
    rsids = text(frame["rsid"] if "rsid" in frame else [None] * len(frame))
    if genome.conflicts_with(sites.genome):
        return sites.by_rsid(rsids), np.ones(len(frame), bool), []
    site = sites.by_position(frame, contigs)
    unplaced = frame["position"].isna().to_numpy()
    placed = np.count_nonzero(site >= 0)
    if not unplaced.any() and 2 * placed >= min(len(frame), len(sites.variants)):
        return site, unplaced, []  # rsIDs could not find more
    named = sites.by_rsid(rsids)
    moved = np.count_nonzero(~unplaced & (named >= 0) & (named != site))
    if moved <= placed:
        return np.where(unplaced, named, site), unplaced, []
    caution = (
        f"{moved:,} variants have the panel's rsIDs at other positions, so one of the two is probably not on the "
        "genome build that it was read as; they were matched by rsID instead. Check reference_genome."
    )
    return named, np.ones(len(frame), bool), [caution]


def _choose(pairs: _Pairs, panel: Alleles, fates: Fates) -> tuple[_Pairs, Fates]:
    """Each row's one best partner at its site."""
    best = np.full(len(fates.codes), Agreement.NONE, np.int8)
    np.minimum.at(best, pairs.rows, pairs.agreement)
    pairs = pairs.take(pairs.agreement == best[pairs.rows])
    fates = fates.lose(best == Agreement.NONE, OTHER_ALLELES)

    # A/AT and AT/A at one position are different variants, but only a file that keeps an allele order can say which.
    partners = panel.take(pairs.index)
    tied = np.bincount(pairs.rows, minlength=len(best))[pairs.rows] > 1
    exact = pairs.agreement == Agreement.EXACT
    indel = exact & (partners.growth != 0)
    signs = pairs.sign[exact & partners.is_snp & ~partners.is_palindromic & ~tied]
    order = _consensus(signs, _ORDER_DISSENT)
    reverse = indel & (pairs.sign == -order)
    if len(signs) >= _ORDER_EVIDENCE:
        fates = fates.lose(pairs.rows[reverse & ~tied], REVERSED_INDEL)
    unclear = (indel & (order == 0)) | (pairs.agreement == Agreement.PARTIAL)
    fates = fates.lose(pairs.rows[tied & unclear], SEVERAL_MATCHES)

    pairs = pairs.take(fates.used[pairs.rows] & ~(reverse & tied))
    return pairs.take(np.diff(pairs.rows, prepend=-1) != 0), fates


def _consensus(signs: np.ndarray, dissent: float) -> int:
    """The sign that nearly all share, else 0."""
    negative = np.count_nonzero(signs < 0)
    return 1 if negative <= dissent * len(signs) else -1 if negative >= (1 - dissent) * len(signs) else 0


def _frequency_meaning(given: np.ndarray, frequency: np.ndarray, panel: np.ndarray, palindromic: np.ndarray) -> str:
    """Which allele the `given` frequencies are really of. `frequency` is the panel's alt's, if of the effect allele."""
    side = np.where(palindromic, 0, _side(frequency, panel))
    telling, opposite = np.count_nonzero(side), side < 0
    if telling >= 10 and opposite.sum() > 0.9 * telling:
        return "other allele"
    could_be_minor = opposite.sum() > 0.05 * telling and not (given > 0.5).any()
    if could_be_minor and np.median(np.abs(1 - frequency - panel)[opposite]) < _FREQUENCY_MARGIN:
        return "minor allele"
    return "effect allele"


def _side(frequency: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """1 where the two clearly have the same minor allele, -1 where they clearly have not, else 0."""
    clear = (np.abs(frequency - 0.5) > _FREQUENCY_MARGIN) & (np.abs(panel - 0.5) > _FREQUENCY_MARGIN)
    return np.where(clear, np.where((frequency > 0.5) == (panel > 0.5), 1, -1), 0)


def _strand(agreement: np.ndarray, snp: np.ndarray, palindromic: np.ndarray, side: np.ndarray) -> np.ndarray:
    """1, but for A/T and C/G variants: -1 if they are on the other strand, and 0 if that cannot be told.

    They share the strand of the other SNPs if those have one. Otherwise frequency decides, if it suits the others.
    """
    flipped = np.isin(agreement[snp & ~palindromic], (Agreement.FLIPPED, Agreement.PARTIAL_FLIPPED))
    shared = _consensus(np.where(flipped, -1, 1), _STRAND_DISSENT) if len(flipped) >= _STRAND_EVIDENCE else 0
    others = side[~palindromic & (side != 0)]
    by_frequency = side if _consensus(others, _STRAND_DISSENT) > 0 else 0
    return np.where(palindromic, shared or by_frequency, 1).astype(np.int8)


def lose_duplicates(fates: Fates, rows: np.ndarray, variant: np.ndarray, values: np.ndarray) -> Fates:
    """Of `rows` with the same number in `variant`, keep the first if their `values` agree, and otherwise none."""
    repeated = np.bincount(variant)[variant] > 1
    rows, values = rows[repeated], values[repeated]
    _, first, group = np.unique(variant[repeated], return_index=True, return_inverse=True)
    differs = ~np.isclose(values, values[first][group], rtol=1e-3, atol=0)
    return fates.lose(rows[np.isin(group, group[differs])], CONFLICT).lose(np.delete(rows, first), DUPLICATE)


def _at_stake(sites: Sites, contigs: np.ndarray, elsewhere: np.ndarray) -> int:
    unplaced = (contigs == ABSENT) & ~elsewhere
    own = np.bincount(contigs[contigs >= 0], minlength=len(sites.contigs))
    panel = np.bincount(np.maximum(sites.keys >> 32, 0), minlength=len(sites.contigs))
    return int(min(np.minimum(own, panel).sum() + unplaced.sum(), len(sites.variants)))
