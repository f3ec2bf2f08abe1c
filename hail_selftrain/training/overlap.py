"""How far the errors of two GWAS correlate: (shared people / √(n₁n₂)) × the correlation of their traits."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from ..sumstats.folds import NoiseModel
from ..sumstats.noise import Overlap
from ..sumstats.qc import compare_frequencies, spread
from ..sumstats.studies import SumStats
from .inputs import Trait
from .passes.noise_model import fit_noise
from .passes.sample_overlap import Known, error_correlations
from .runner import Runner
from .train import SAMPLE

OTHER_CONTINENT = 0.06  # in Fst: no meta-analysis is this far from a sizeable part of itself
_LEAST_VARIANTS, _CLEARLY_CLOSER = 2000, 0.8
_MOST_VARIANTS = 200_000  # on which frequencies are compared
_COMMON = 0.75  # studies share a pass while they all have this share of any pair's variants


def noise_of(trait: Trait, seed: int) -> NoiseModel:
    runner = Runner(trait.ld.segments, trait.ld.n_people, SumStats.stack([trait.study]), seed)
    plans = [runner.plan(0)]
    return fit_noise(runner, plans, runner.sample(plans, SAMPLE), [trait.n_factor])[0].noise


def overlap_of(first: Trait, second: Trait, seed: int) -> Overlap:
    return Overlaps([first, second], seed).of(0, 1)


class Overlaps:
    """Of pairs of traits, each on the LD of its smaller study, which is that of any people whom they share.

    A pass for one pair measures all the others that it can, so that the passes do not grow as the pairs do.
    """

    def __init__(self, traits: Sequence[Trait], seed: int, noises: Sequence[NoiseModel] = ()) -> None:
        self._traits, self._seed, self._found = traits, seed, dict[tuple[int, int], Overlap]()
        self._inflations = [each.inflation for each in noises or [NoiseModel()] * len(traits)]
        self._sizes = [np.median(each.study.n) for each in traits]

    def of(self, k: int, l: int) -> Overlap:
        if (pair := self._ordered(k, l)) not in self._found:
            owner = self._traits[pair[0]]
            members = self._group(pair) if _most(owner, self._traits[pair[1]]) else list(pair)
            pairs = [pair] if len(members) == 2 else self._wanted(combinations(members, 2), owner)
            known = {(members.index(a), members.index(b)): _known(self._traits[a], self._traits[b]) for a, b in pairs}
            studies, inflations = [self._traits[m].study for m in members], [self._inflations[m] for m in members]
            found = error_correlations(owner.ld.segments, owner.ld.n_people, studies, known, self._seed, inflations)
            self._found.update(zip(pairs, found, strict=True))
        return self._found[pair]

    def _ordered(self, k: int, l: int) -> tuple[int, int]:
        return (k, l) if (self._sizes[k], k) < (self._sizes[l], l) else (l, k)

    def _wanted(self, pairs: Iterable[tuple[int, int]], owner: Trait) -> list[tuple[int, int]]:
        """Those that are still to be measured, and on this LD."""
        new = ((a, b) for a, b in (self._ordered(*each) for each in pairs) if (a, b) not in self._found)
        return [(a, b) for a, b in new if self._traits[a].shares_ld_with(owner) and _most(*self._pick(a, b))]

    def _group(self, pair: tuple[int, int]) -> list[int]:
        members, (owner, other) = list(pair), self._pick(*pair)
        common = owner.study.rows[np.isin(owner.study.rows, other.study.rows, kind="table")]
        for m, trait in enumerate(self._traits):
            if m not in members and self._wanted(((m, each) for each in members), owner):
                left = common[np.isin(common, trait.study.rows, kind="table")]
                if len(left) > _COMMON * sorted(len(each.study) for each in self._pick(m, *members))[-2]:
                    members, common = [*members, m], left
        return members

    def _pick(self, *numbers: int) -> list[Trait]:
        return [self._traits[k] for k in numbers]


def _known(first: Trait, second: Trait) -> Known:
    return Known(most, _shared_people(first, second)) if (most := _most(first, second)) else Known(0)


def _shared_people(first: Trait, second: Trait) -> float:
    """Shared / √(n₁n₂), from Var(f₁ − f₂) ≥ f(1 − f)/2 · (1/n₁ + 1/n₂ − 2·shared/n₁n₂); 0 unless that is clear."""
    a, b = first.matched, second.matched
    i = np.arange(0, len(a.index), 1 + min(len(a.index), len(b.index)) // _MOST_VARIANTS)
    j = np.minimum(np.searchsorted(b.index, a.index[i]), len(b.index) - 1)
    i, j = np.array([i, j])[:, a.index[i] == b.index[j]]
    if (common := np.abs(a.frequency[i] + b.frequency[j] - 1) < 0.9).sum() < _LEAST_VARIANTS:
        return 0.0
    (f1, n1), (f2, n2) = ((each.frequency[rows[common]], each.n[rows[common]]) for each, rows in ((a, i), (b, j)))
    ratio = spread((f1 - f2) / np.sqrt((f1 + f2) * (2 - f1 - f2) / 8 * (1 / n1 + 1 / n2))) ** 2
    return (
        float(min((1 - ratio) * np.median((n1 + n2) / (2 * np.sqrt(n1 * n2))), 1)) if ratio < _CLEARLY_CLOSER else 0.0
    )


def _most(first: Trait, second: Trait) -> float:
    """People can be shared only within a population, so |c| ≤ Σ√(πₖπ'ₖ)."""
    if first.panel is second.panel:
        return float(np.sqrt(first.ancestry.shares * second.ancestry.shares).sum())
    fst = compare_frequencies(*(each.ld.frame["frequency"].to_numpy(float) for each in (first, second)))[1]
    return float(fst < OTHER_CONTINENT)
