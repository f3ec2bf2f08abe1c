"""The paper's simulated people, whose LD is known exactly, and LD panels of them that are held in memory."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..genotypes.packed import Genotypes
from ..ld.regions import plan_contig
from ..ld.segment import Segment, StoredSegment
from ..ld.segment_ref import SegmentRef
from ..ld.split import Split

_BLOCKS = 20
_FACTORS = 5
_T_FREEDOM = 5


@dataclass(frozen=True)
class Population:
    """Continuous genotypes of variance 1, in 20 blocks of AR(1) correlation `rho`.

    Five factors that reach every variant make up the share `low_rank` of the variance. With `heavy_tails`, the
    innovations follow Student's t with 5 degrees of freedom.
    """

    n_variants: int
    rho: float
    low_rank: float = 0.0
    heavy_tails: bool = False

    def people(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Variants × people."""
        values = rng.standard_normal((self.n_variants, count), np.float32)
        if self.heavy_tails:
            values /= np.sqrt(rng.standard_gamma(_T_FREEDOM / 2, values.shape, np.float32) * (2 / (_T_FREEDOM - 2)))
        blocks = values.reshape(_BLOCKS, -1, count)
        blocks[:, 1:] *= (1 - self.rho**2) ** 0.5
        self._accumulate(blocks)
        if self.low_rank:
            values *= (1 - self.low_rank) ** 0.5
            values += self._loadings() @ rng.standard_normal((_FACTORS, count), np.float32)
        return values

    def times_ld(self, effects: np.ndarray) -> np.ndarray:
        """The exact LD matrix times `effects`, which are variants × scores."""
        forward, backward = (np.array(effects, order="C").reshape(_BLOCKS, -1, effects.shape[1]) for _ in range(2))
        self._accumulate(forward)
        self._accumulate(backward[:, ::-1])
        product = (forward + backward).reshape(effects.shape) - effects
        if not self.low_rank:
            return product
        return (1 - self.low_rank) * product + self._loadings() @ (self._loadings().T @ effects)

    def variances(self, effects: np.ndarray) -> np.ndarray:
        """The exact variance of each column's score."""
        return np.einsum("ij,ij->j", effects, self.times_ld(effects), dtype=float)

    def r2(self, effects: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Each column's exact squared correlation with a trait of variance 1 whose effects are `truth`."""
        covariance = self.times_ld(truth[:, None])[:, 0] @ effects
        return covariance * np.abs(covariance) / np.maximum(self.variances(effects), 1e-30)

    def _accumulate(self, blocks: np.ndarray) -> None:
        for place in range(1, blocks.shape[1]):
            blocks[:, place] += self.rho * blocks[:, place - 1]

    def _loadings(self) -> np.ndarray:
        loadings = np.random.default_rng(0).standard_normal((self.n_variants, _FACTORS), np.float32)
        return loadings * self.low_rank**0.5 / np.linalg.norm(loadings, axis=1, keepdims=True)


@dataclass(frozen=True)
class HeldSegment(SegmentRef):
    segment: Segment

    def load(self) -> Segment:
        return self.segment


@dataclass(frozen=True)
class _UnsplitSegment(HeldSegment):
    """A segment whose people all supply the folds' noise, the LD of the fits and the variance of the scores."""

    def load(self) -> Segment:
        class Unsplit(type(self.segment)):  # type: ignore[misc]
            def split(self, rows: np.ndarray, seed: int) -> Split:
                return self.unsplit(rows, seed)

        return Unsplit(**vars(self.segment))


def as_dosages(people: np.ndarray) -> Genotypes:
    """Continuous genotypes, with each variant scaled into the range of a dosage."""
    runs = np.array_split(people, 1 + people.size // 2**22)
    return Genotypes.concatenate([Genotypes.from_dosages(1 + x / np.abs(x).max(axis=1, keepdims=True)) for x in runs])


def make_panel(genotypes: Genotypes, *, taper: bool = True, split: bool = True) -> list[HeldSegment]:
    """One contig's segments, laid out from its own LD as `ld_panel` does.

    Without `taper`, LD is the whole sample correlation matrix. Without `split`, the panel plays every role.
    """
    size, frequency = genotypes.n_variants, genotypes.allele_counts().frequency
    layout = plan_contig(genotypes.standardised, size, genotypes.n_people, frequency=frequency)
    if not taper:
        layout = replace(layout, coordinate=np.zeros(size), cuts=np.array([0, size]))
    kind = HeldSegment if split else _UnsplitSegment
    return [
        kind(
            index,
            "1",
            a,
            b,
            "",
            StoredSegment.from_genotypes(genotypes.take(slice(a, b)), layout.coordinate[a:b], None),
        )
        for index, (a, b) in enumerate(pairwise(layout.cuts.tolist()))
    ]
