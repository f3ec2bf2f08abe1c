"""Weights, and which exported line each of them applies to."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..variants import alignment
from ..variants.alleles import Agreement, code_alleles, compare
from ..variants.fates import Fates
from ..variants.frames import KEY_COLUMNS, floats
from ..variants.genome import Genome
from ..variants.left_out import left_out
from ..variants.sites import Sites

UNKNOWN_REFERENCE = "nobody varies there, and which allele is the reference is unknown"

_NO_ALLELE = ["", ".", "0"]
_NO_PARTNER = (alignment.NOT_IN_PANEL, alignment.OTHER_CONTIG, alignment.OTHER_ALLELES, alignment.REVERSED_INDEL)
_ORDER_EVIDENCE = 20  # variants that must all put the reference in one place before the rest are taken to
_STRAND_EVIDENCE = 5


@dataclass(frozen=True)
class WeightSet:
    """Scores on the same variants. `weights` and `frequency` are [variants x scores]; `columns` number the scores.

    `left_out` has a frame for each score, of the weights that were lost before they came here.
    """

    variants: pd.DataFrame
    genome: Genome
    weights: np.ndarray
    frequency: np.ndarray
    columns: list[int]
    left_out: list[pd.DataFrame]

    @classmethod
    def of(
        cls, frame: pd.DataFrame, genome: Genome, weights: np.ndarray, frequency: np.ndarray, columns: list[int]
    ) -> "WeightSet":
        """Without the variants that no score uses."""
        variants = frame[[name for name in (*KEY_COLUMNS, "rsid") if name in frame]]
        if not (used := weights.any(axis=1)).all():
            variants, weights, frequency = variants[used].reset_index(drop=True), weights[used], frequency[used]
        none_lost = [left_out(variants[:0])] * len(columns)
        return cls(variants, genome, weights, np.broadcast_to(frequency, weights.shape), columns, none_lost)


@dataclass(frozen=True)
class Placement:
    """Variant `variant[i]` has `base[i] + sign[i] * g` copies of its alt, where g is the count on line `line[i]`.

    The sign is 0 where nobody varies, and the line only says who was called. Terms are in order of `key`.
    """

    variant: np.ndarray
    line: np.ndarray
    sign: np.ndarray
    base: np.ndarray
    fates: Fates
    notes: dict[str, int]
    cautions: list[str]

    @property
    def key(self) -> np.ndarray:
        return 2 * self.line + (self.sign == 0)

    def take(self, chosen: np.ndarray) -> "Placement":
        return replace(self, **{name: getattr(self, name)[chosen] for name in ("variant", "line", "sign", "base")})


def place_weights(weights: WeightSet, lines: pd.DataFrame, genome: Genome, *, sparse: bool, aligned: bool) -> Placement:
    """Match weights to lines. In `sparse` data, an allele that has no line is one that nobody called there carries."""
    invariant = lines["alt"].isin(_NO_ALLELE).to_numpy()
    varying = np.flatnonzero(~invariant)
    # Duplicate rows must agree in every score, so the matcher is shown a blend of them.
    frame = weights.variants.assign(weight=weights.weights @ np.linspace(1, 2, len(weights.columns)))
    match = _match_exactly if aligned else alignment.match_variants
    found = match(frame, weights.genome, lines.iloc[varying] if invariant.any() else lines, genome)
    base = 1 - found.sign
    placement = Placement(found.rows, varying[found.index], found.sign, base, found.fates, found.notes, found.cautions)
    if weights.genome.conflicts_with(genome) or not (sparse or invariant.any()):
        return placement
    return _add_invariant(placement, weights, lines, np.flatnonzero(invariant | sparse), genome, sparse, aligned)


def _match_exactly(frame: pd.DataFrame, genome: Genome, lines: pd.DataFrame, own_genome: Genome) -> alignment.Alignment:
    sites = Sites.of(lines, own_genome)
    rows, index = sites.pairs(sites.by_position(frame, sites.contig_codes(frame, genome)))
    wanted, present = code_alleles(frame, lines)
    agreement, sign = compare(wanted.take(rows), present.take(index))
    exact = agreement == Agreement.EXACT
    if (swapped := exact & (sign < 0) & wanted.is_snp[rows]).any():
        raise ValueError(f"aligned=True, but {swapped.sum():,} SNPs have the cohort's alleles in the other order")
    rows, first = np.unique(rows[exact & (sign > 0)], return_index=True)
    index = index[exact & (sign > 0)][first]
    fates = Fates.all_used(len(frame)).lose(np.delete(np.arange(len(frame)), rows), alignment.NOT_IN_PANEL)
    order = np.argsort(index, kind="stable")
    ones = np.ones(len(rows), np.int8)
    return alignment.Alignment(rows[order], index[order], ones, np.full(len(rows), np.nan), fates, len(frame), {}, [])


def _add_invariant(
    placement: Placement,
    weights: WeightSet,
    lines: pd.DataFrame,
    telling: np.ndarray,
    genome: Genome,
    sparse: bool,
    aligned: bool,
) -> Placement:
    """Add the unmatched variants at the sites of the `telling` lines, where all who are called have the line's ref."""
    fates = placement.fates
    unmatched = np.flatnonzero(np.isin(fates.causes, _NO_PARTNER)[fates.codes])
    frame, sites = weights.variants.iloc[unmatched], Sites.of(lines.iloc[telling], genome)
    site = sites.by_position(frame, sites.contig_codes(frame, weights.genome))
    variant, frame = unmatched[site >= 0], frame[site >= 0]
    line = telling[sites.members[sites.starts[site[site >= 0]]]]

    first_base = lines["ref"].iloc[line].str.slice(0, 1)
    own, site_alleles = code_alleles(frame, pd.DataFrame({"ref": first_base, "alt": first_base}))
    by_base = own.is_snp & site_alleles.is_snp
    base = np.select([by_base & (own.alt == site_alleles.ref), by_base & (own.ref == site_alleles.ref)], [2, 0], -1)

    flipped = placement.notes.get("strand flipped", 0)
    n_telling = len(placement.line) - placement.notes.get("A/T or C/G kept", 0)
    if not aligned and (n_telling < _STRAND_EVIDENCE or flipped > 0.01 * n_telling):
        base[own.is_palindromic] = -1
    one_order = len(placement.line) >= _ORDER_EVIDENCE and np.ptp(placement.base) == 0
    if sparse and (aligned or one_order):
        base[~by_base] = 0 if aligned else placement.base[0]

    known = base >= 0
    codes = fates.codes.copy()
    codes[variant[known | (~by_base & sparse)]] = 0
    both = replace(
        placement,
        variant=np.append(placement.variant, variant[known]),
        line=np.append(placement.line, line[known]),
        sign=np.append(placement.sign, np.zeros(known.sum(), np.int8)),
        base=np.append(placement.base, base[known]),
        fates=replace(fates, codes=codes).lose(variant[~known], UNKNOWN_REFERENCE),
    )
    return both.take(np.argsort(both.key, kind="stable"))


def stack_weights(scores: Iterable[tuple[pd.DataFrame, Genome]]) -> list[WeightSet]:
    """The scores' frames as few sets, so that variants which several share in full are matched, and held, once."""
    groups: list[_Stack] = []
    for i, (frame, genome) in enumerate(scores):
        if not (group := next((each for each in groups if _same_variants(each.first, (frame, genome))), None)):
            groups.append(group := _Stack((frame, genome)))
        group.add(i, frame)
    return [groups.pop(0).as_set() for _ in range(len(groups))]


class _Stack:
    """Scores on the variants of the `first`. Frequencies that repeat the first's are not copied."""

    def __init__(self, first: tuple[pd.DataFrame, Genome]) -> None:
        self.first, self._frequency, self._none_lost = first, floats(first[0], "frequency"), left_out(first[0][:0])
        self._scores: list[tuple[int, np.ndarray, np.ndarray, pd.DataFrame]] = []

    def add(self, column: int, frame: pd.DataFrame) -> None:
        own, lost = floats(frame, "frequency"), left_out(frame) if "lost_weight" in frame else self._none_lost
        frequency = self._frequency if np.array_equal(own, self._frequency, equal_nan=True) else own
        self._scores.append((column, floats(frame, "weight").copy(), frequency, lost))

    def as_set(self) -> WeightSet:
        columns, weights, frequencies, lost = map(list, zip(*self._scores, strict=True))
        is_shared = all(each is self._frequency for each in frequencies)
        frequency = np.array(frequencies[:1] if is_shared else frequencies).T
        return replace(WeightSet.of(*self.first, np.array(weights).T, frequency, columns), left_out=lost)


def _same_variants(one: tuple[pd.DataFrame, Genome], other: tuple[pd.DataFrame, Genome]) -> bool:
    names = ["position", "alt", "ref", "contig"]
    if one[1] != other[1] or len(one[0]) != len(other[0]) or one[0]["position"].isna().any():
        return False
    return all(one[0][name].equals(other[0][name]) for name in names)
