"""The studies that are fitted with a target: GWAS of other ancestries and traits, of the same people or of others."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations, product
from numbers import Real
from typing import Any, NamedTuple

import hail as hl
import numpy as np
import pandas as pd

from ..ld.combining import on_variants_of
from ..ld.panel import LDPanel
from ..models.joint import MOST_STUDIES
from ..models.joint_prior import JointPrior
from ..sumstats.noise import Overlap
from ..variants.frames import floats
from .inputs import Trait, prepare, single_gwas
from .overlap import Overlaps, noise_of
from .plan import Plan, Together

MAX_STUDIES = 20
_SAME_GWAS = 0.99  # the correlation of z past which one study repeats another
_LEAST_SIGNAL = 0.05  # in mean χ²
# Two signals' correlation is taken for 0 if it is under _CLEAR standard errors and under _CLOSE, unless that error is
# over _MOST_DOUBT. The error is from _BLOCKS of the genome.
_CLEAR, _CLOSE, _MOST_DOUBT, _BLOCKS = 2.5, 0.4, 0.3, 40
_NEARLY, _NO_GAIN = 0.9, 0.005
_LITTLE_OVERLAP = 0.25  # whose square is the share of a study's folds that follows another's LD


def read_auxiliary(auxiliary: Any, ld: LDPanel) -> list[Trait]:
    if not isinstance(auxiliary, Mapping) or len(auxiliary) > MAX_STUDIES:
        raise ValueError(f"'auxiliary' must be a dict of at most {MAX_STUDIES} entries like {{name: gwas}}")
    traits = []
    for name, given in auxiliary.items():
        pair = (given, ld) if isinstance(given, hl.Table) else given
        if not (isinstance(pair, Sequence) and len(pair) == 2):
            raise ValueError(f"auxiliary[{name!r}] must be a GWAS or a pair (gwas, ld), found {type(given).__name__}")
        try:
            own = ld if pair[1] is ld else on_variants_of(ld, pair[1])
            traits.append(prepare(single_gwas(pair[0], "it"), own, name=str(name)))
        except ValueError as error:
            raise ValueError(f"auxiliary[{name!r}]: {error}") from error
    return traits


class Run(NamedTuple):
    """Studies that share their passes. The first `n_targets` get a fit, and they are one model if `together`.

    `overlaps` has, for each target, its errors' correlation with every study that it could have been fitted with.
    """

    traits: list[Trait]
    n_targets: int
    together: Together | None
    overlaps: list[dict[str, float]]

    @classmethod
    def apart(cls, traits: list[Trait]) -> "Run":
        return cls(traits, len(traits), None, [{} for _ in traits])

    def correlations(self, target: int, prior: JointPrior | None, added: np.ndarray | None) -> pd.DataFrame:
        """Each pair's, the target's first. That of effects is NaN for a study left out."""
        names, rows = [each.name for each in self.traits], []
        if prior is not None and added is not None and self.together is not None:
            order = sorted(range(len(names)), key=lambda k: k != target)
            effects, errors = prior.effect_correlations, self.together.errors
            rows = [
                (names[i], names[j], effects[i, j], errors[i, j], added[j] if i == target else np.nan)
                for i, j in combinations(order, 2)
            ]
        fitted = [row[1] for row in rows]
        rows += [(names[target], name, np.nan, c, 0) for name, c in self.overlaps[target].items() if name not in fitted]
        frame = pd.DataFrame(rows, columns=["study", "other", "effects", "errors", "added"])
        return frame.astype(
            {"study": "string[pyarrow]", "other": "string[pyarrow]", "effects": float, "errors": float, "added": float}
        )


class Studies:
    """Traits that may be fitted together. What is measured of one or of a pair is measured once."""

    def __init__(self, traits: Sequence[Trait], stated: Any, seed: int) -> None:
        self._traits, self._stated = list(traits), _stated(stated, [each.name for each in traits])
        self._noises = [noise_of(each, seed) for each in traits]
        self._overlaps, self._z = Overlaps(traits, seed, self._noises), [each.study.z for each in traits]
        squares = (float(z @ z) / len(z) / noise.inflation for z, noise in zip(self._z, self._noises, strict=True))
        self._signals = [max(each - 1, _LEAST_SIGNAL) for each in squares]
        self._unrelated, self._repeats, self._alike = map(cache, (self._is_unrelated, self._is_repeat, self._is_alike))

    def runs(self, n_targets: int) -> list[Run]:
        """Runs that give each of the first `n_targets` studies its fit. One run serves all that it can suit."""
        for target, other in product(range(n_targets), range(len(self._traits))):
            own, theirs = self._traits[target], self._traits[other]
            if other > target and not np.isin(theirs.study.rows, own.study.rows, kind="table").any():
                raise ValueError(f"{theirs.name!r} shares no variants with {own.name or 'the GWAS'}")
        waiting, runs = list(range(n_targets)), []
        enough = [_NEARLY * self._gain(k, self._members([k])) - _NO_GAIN for k in waiting]
        while waiting:
            targets = [waiting.pop(0)]
            members = self._members(targets)
            for k in sorted(waiting, key=lambda k: (k not in members, -self._gain(targets[0], [k]))):
                if self._may_share(k, targets):
                    more = [*targets, k]
                    if k in members and self._serves(members, more, enough):
                        targets = more
                    elif self._serves(trial := self._members(more), more, enough):
                        targets, members = more, trial
            runs.append(self._run([*sorted(targets), *(k for k in members if k not in targets)], len(targets)))
            waiting = [k for k in waiting if k not in targets]
        return runs

    def _members(self, targets: list[int]) -> list[int]:
        """By forward selection on the targets' `_gain`, without any study that repeats another."""
        members, others = list(targets), (k for k in range(len(self._traits)) if k not in targets)
        allowed = (k for k in others if all(self._may_join(k, each) for each in targets))
        left = [k for k in allowed if not all(self._unrelated(*sorted((k, each))) for each in targets)]
        while left and len(members) < MOST_STUDIES:
            left.remove(best := max(left, key=lambda k: sum(self._gain(each, [*members, k]) for each in targets)))
            if not any(self._repeats(best, each) for each in members):
                members.append(best)
        return members

    def _may_share(self, k: int, targets: list[int]) -> bool:
        """Whether a study may be one more of these targets."""
        is_related = not all(self._unrelated(*sorted((k, each))) for each in targets)
        return len(targets) < MOST_STUDIES and is_related and all(self._alike(k, each) for each in targets)

    def _is_alike(self, k: int, l: int) -> bool:
        """Two targets of a run need like variants and right folds."""
        first, second = self._traits[k], self._traits[l]
        if self._repeats(k, l) or min(_coverage(first, second), _coverage(second, first)) <= _NEARLY:
            return False
        return first.shares_ld_with(second) or abs(self._pair(k, l).correlation) < _LITTLE_OVERLAP

    def _serves(self, members: list[int], targets: list[int], enough: list[float]) -> bool:
        """Whether these members do nearly as well for each target as its own best would."""
        may_join = all(self._may_join(each, k) for k in targets for each in members if each != k)
        return may_join and all(self._gain(k, members) >= enough[k] for k in targets)

    def _may_join(self, k: int, target: int) -> bool:
        """Not if its variants were chosen on errors that the target may share, which no fold can undo."""
        pair = self._pair(k, target)
        return not (self._traits[k].is_selected and (pair.error or pair.correlation))

    def _is_unrelated(self, k: int, l: int) -> bool:
        """Whether their errors are independent, and their signals are near enough so to rule out a close relation."""
        pair, scale = self._pair(k, l), np.sqrt(self._signals[k] * self._signals[l])
        if pair.is_notable or abs(pair.signal) / scale >= _CLOSE:
            return False
        x, y = self._common_z(k, l)
        if len(x) < _BLOCKS:
            return False
        error = np.std([each.mean() for each in np.array_split(x * y, _BLOCKS)], ddof=1) / np.sqrt(_BLOCKS) / scale
        return bool(error < _MOST_DOUBT and abs(pair.signal) / scale < _CLEAR * error)

    def _common_z(self, k: int, l: int) -> tuple[np.ndarray, np.ndarray]:
        a, b = self._traits[k].study.rows, self._traits[l].study.rows
        return self._z[k][np.isin(a, b, kind="table")], self._z[l][np.isin(b, a, kind="table")]

    def _gain(self, target: int, members: list[int]) -> float:
        """What the other members add to the target's R², relatively, for unlinked variants under a normal prior."""
        errors, _, signal = self._moments([target, *(k for k in members if k != target)])
        covariance = signal + errors + 0.02 * np.eye(len(errors))
        return float(signal[0] @ np.linalg.solve(covariance, signal[0]) / (signal[0, 0] ** 2 / covariance[0, 0])) - 1

    def _moments(self, members: list[int]) -> np.ndarray:
        found = [[Overlap(1, 0, self._signals[k]) if k == l else self._pair(k, l) for l in members] for k in members]
        return np.array(found, float).transpose(2, 0, 1)

    def _run(self, members: list[int], n_targets: int) -> Run:
        traits, everyone = [self._traits[k] for k in members], list(enumerate(self._traits))
        overlaps = [
            {each.name: self._pair(k, l).correlation for l, each in everyone if l != k} for k in members[:n_targets]
        ]
        if len(members) == 1:
            return Run(traits, 1, None, overlaps)
        errors, doubts, signal = self._moments(members)
        variances = np.diag(signal) / [np.mean(each.study.n * each.study.heterozygosity) for each in traits]
        plans = [Plan(i, len(traits[i].study), fst=traits[i].fst, noise=self._noises[k]) for i, k in enumerate(members)]
        return Run(traits, n_targets, Together(plans, n_targets, errors, doubts, signal, variances), overlaps)

    def _is_repeat(self, k: int, l: int) -> bool:
        if abs(self._pair(k, l).correlation) <= 0.9:
            return False
        x, y = self._common_z(k, l)
        return bool(abs(x @ y) > _SAME_GWAS * np.linalg.norm(x) * np.linalg.norm(y))

    def _pair(self, k: int, l: int) -> Overlap:
        found = self._overlaps.of(k, l)
        if (stated := self._stated.get((min(k, l), max(k, l)))) is None:
            return found
        return Overlap(stated, 0, found.signal + found.correlation - stated)


def _coverage(own: Trait, other: Trait) -> float:
    """The share that a study has of the two studies' variants, each counted by how much it varies in its people."""
    lacking = other.study.rows[~np.isin(other.study.rows, own.study.rows, kind="table")]
    frequency = np.nan_to_num(floats(own.ld.frame, "frequency"))
    has, lacks = (frequency[rows] @ (1 - frequency[rows]) for rows in (own.study.rows, lacking))
    return float(has / (has + lacks))


def _stated(overlap: Any, names: list[str]) -> dict[tuple[int, int], float]:
    """By pair of numbers. A single name is paired with the first study."""
    if not isinstance(overlap, Mapping | None):
        raise ValueError(f"'overlap' must be a dict of correlations by study, found {type(overlap).__name__}")
    stated = {}
    for key, value in (overlap or {}).items():
        pair = [str(each) for each in (key if isinstance(key, tuple) else (names[0], key))]
        if len(pair) != 2 or pair[0] == pair[1] or not set(pair) <= set(names):
            raise ValueError(f"'overlap' must be keyed by a study or a pair of them, among {names}, found {key!r}")
        if not (isinstance(value, Real) and abs(float(value)) <= 1):
            raise ValueError(f"overlap[{key!r}] must be the errors' correlation, from -1 to 1, found {value!r}")
        first, second = sorted(map(names.index, pair))
        stated[first, second] = float(value)
    return stated
