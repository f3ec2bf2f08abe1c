"""The LD of several populations, pooled as a meta-analysis pools them.

A fixed-effects meta-analysis, or a pooled GWAS adjusted for ancestry, follows the covariance within populations:

    Σ = Σₖ πₖ·DₖRₖDₖ,    with shares πₖ of the sample, and Dₖ = diag(SD in population k / pooled SD)
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .band import Band, Correlations
from .regions import MAX_REACH, taper_length
from .rounded import RoundedPeople
from .segment import Segment, StoredSegment
from .segment_ref import SegmentRef
from .split import NOISE_ROWS, Group, Split, rotation, side_by_side

_LONGEST_STEP = 0.1  # anything longer is the edge of a block
_LEAST_ERROR = 0.1  # a population's share of the sampling variance, under which its people are not reweighted


class Part(NamedTuple):
    """A stored segment of a `population`, its own row (or -1) for each of the mixture's, and √πₖ·Dₖ with a sign."""

    ref: SegmentRef
    population: int
    own_row: np.ndarray
    scale: np.ndarray


@dataclass(frozen=True)
class MixtureRef(SegmentRef):
    """`shares` and `sizes` are by population."""

    parts: Sequence[Part] = field(compare=False)
    shares: np.ndarray = field(compare=False)
    sizes: np.ndarray = field(compare=False)

    def load(self) -> "_Mixture":
        sources = [part.ref.read() for part in self.parts]
        n_ref = effective_size(self.shares, self.sizes)
        return _Mixture(self._coordinate(sources, n_ref), n_ref, self, sources)

    def _coordinate(self, sources: list[StoredSegment], n_ref: int) -> np.ndarray:
        """The populations' mean genetic distance, on the taper that suits `n_ref`.

        It is never shorter than that of a stored band, which holds nothing further out. The largest population's
        blocks stay blocks.
        """
        total, weight, least = np.zeros((3, self.stop - self.start - 1))
        for part, source in zip(self.parts, sources, strict=True):
            at, share = np.flatnonzero(part.own_row >= 0), self.shares[part.population]
            own = np.diff(source.coordinate[part.own_row[at]])
            edges, span = own > 0.999, slice(at[0], at[-1])
            place = np.append(0, np.cumsum(np.where(edges, _LONGEST_STEP, own)))
            steps = np.diff(np.interp(np.arange(at[0], at[-1] + 1), at, place))
            total[span] += share * steps * source.taper_length / taper_length(n_ref)
            weight[span] += share
            if not source.has_genotypes:
                least[span] = np.maximum(least[span], steps)
            if share == self.shares.max():
                least[at[1:][edges] - 1] = 1
        steps = np.maximum(np.where(weight > 0, total / np.maximum(weight, 1e-9), 1 / MAX_REACH), least)
        return np.append(0, np.cumsum(steps))


def effective_size(shares: np.ndarray, sizes: np.ndarray) -> int:
    """1 / Σw² over people, whose weights w are their population's share over its size."""
    return round(1 / np.sum(shares**2 / sizes))


class _Piece(NamedTuple):
    """A part, among some rows of the mixture: where its variants stand among them, their own rows and their scale."""

    source: StoredSegment
    population: int
    at: np.ndarray
    rows: np.ndarray
    scale: np.ndarray

    def group(self, size: int, people: np.ndarray) -> Group:
        rows, scale = np.zeros(size, int), np.zeros(size, np.float32)
        rows[self.at], scale[self.at] = np.arange(len(self.at)), self.scale
        return Group(self.population, rows, scale, people if len(people) else np.pad(people, ((0, 1), (0, 0))))


@dataclass(frozen=True, eq=False)
class _Mixture(Segment):
    ref: MixtureRef
    sources: list[StoredSegment]

    @property
    def individual_level(self) -> bool:
        """Whether all the people who are set aside are real."""
        return all(source.individual_level for source in self.sources)

    def correlations(self, rows: np.ndarray, frequency_gap: np.ndarray | None = None) -> Correlations:
        """Each population takes a part of the `frequency_gap` in proportion to its sampling variance, unless that part
        is too small to be worth the work."""
        pieces, shares, sizes = list(self._pieces(rows)), self.ref.shares, self.ref.sizes
        if frequency_gap is None:
            return _summed(len(rows), pieces, [piece.source.correlations(piece.rows) for piece in pieces])
        loadings = [piece.scale * np.sqrt(shares[piece.population]) for piece in pieces]
        variance = np.full(len(rows), 1e-12)
        for piece, loading in zip(pieces, loadings, strict=True):
            variance[piece.at] += loading**2 / sizes[piece.population]
        gaps = (
            (frequency_gap / variance)[piece.at] * loading / sizes[piece.population]
            for piece, loading in zip(pieces, loadings, strict=True)
        )
        is_worth = shares**2 / sizes > _LEAST_ERROR * np.sum(shares**2 / sizes)
        own = [
            piece.source.correlations(piece.rows, gap.astype(np.float32) if is_worth[piece.population] else None)
            for piece, gap in zip(pieces, gaps, strict=True)
        ]
        return _summed(len(rows), pieces, own)

    def split(self, rows: np.ndarray, seed: int) -> Split:
        """The populations' noise is added, which makes it N(0, Σ). Their held-out people stand side by side."""
        pieces, noise = list(self._pieces(rows)), np.zeros((len(rows), NOISE_ROWS), np.float32)
        divided = [piece.source.divide(piece.rows) for piece in pieces]
        groups, fitting = [], self.ref.sizes.copy()
        for piece, (others, count, aside) in zip(pieces, divided, strict=True):
            own_noise, mixing = rotation(aside.shape[1], seed, piece.population)
            noise[piece.at] += aside @ own_noise * piece.scale[:, None]
            # With an even number of each, every second column has the mean outer product Σ too.
            group = piece.group(len(rows), aside)._replace(mixing=mixing[:, : mixing.shape[1] // 2 * 2])
            groups.append(group._replace(others=others if isinstance(others, RoundedPeople) else None))
            fitting[piece.population] = count
        band = Band.tapered(_summed(len(rows), pieces, [each[0] for each in divided]), self.coordinate[rows])
        return Split(band, effective_size(self.ref.shares, fitting), noise, groups)

    def people(self, rows: np.ndarray) -> np.ndarray:
        groups = (piece.group(len(rows), piece.source.people(piece.rows)) for piece in self._pieces(rows))
        return side_by_side((each.population, each.columns()) for each in groups).T

    def _pieces(self, rows: np.ndarray) -> Iterator[_Piece]:
        for part, source in zip(self.ref.parts, self.sources, strict=True):
            at = np.flatnonzero(part.own_row[rows] >= 0)
            yield _Piece(source, part.population, at, part.own_row[rows[at]], part.scale[rows[at]])


def _summed(size: int, pieces: list[_Piece], own: list[Correlations]) -> Correlations:
    pairs = zip(own, pieces, strict=True)
    rounded = [(each, piece.at, piece.scale) for each, piece in pairs if isinstance(each, RoundedPeople)]
    if rounded and len(rounded) == len(own):
        return RoundedPeople.pooled(size, rounded)

    def correlations(a: slice, b: slice) -> np.ndarray:
        total = np.zeros((a.stop - a.start, b.stop - b.start), np.float32)
        for piece, of_piece in zip(pieces, own, strict=True):
            rows, columns = (slice(*np.searchsorted(piece.at, [each.start, each.stop])) for each in (a, b))
            if rows.stop > rows.start:
                block = of_piece(rows, columns)
                block *= piece.scale[rows, None]
                block *= piece.scale[columns]
                whole = block.shape == total.shape
                total[... if whole else np.ix_(piece.at[rows] - a.start, piece.at[columns] - b.start)] += block
        return total

    return correlations
