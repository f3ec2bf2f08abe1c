"""A segment's people in three roles: those who give the LD, those who give noise, and those who judge scores."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .band import Band
from .regions import stretch_bounds
from .rounded import RoundedPeople

NOISE_ROWS = 10


class Group(NamedTuple):
    """People of one `population`. A split's variant j is their row `rows[j]`, times `scale[j]`.

    The genotypes of those set `aside`, times `mixing`, are the held-out columns. That product is seldom needed, since
    scores can be mixed instead. The genotypes of the `others` may be known too.
    """

    population: int
    rows: np.ndarray
    scale: np.ndarray
    aside: np.ndarray
    mixing: np.ndarray | None = None
    others: RoundedPeople | None = None

    @classmethod
    def of(cls, aside: np.ndarray, mixing: np.ndarray | None = None, others: RoundedPeople | None = None) -> "Group":
        return cls(0, np.arange(len(aside)), np.ones(len(aside), np.float32), aside, mixing, others)

    def mixed(self, values: np.ndarray) -> np.ndarray:
        return values if self.mixing is None else self.mixing.T @ values

    def columns(self) -> np.ndarray:
        """Held-out columns × variants."""
        return self.mixed(self.aside.take(self.rows, 0).T) * self.scale

    def aside_scores(self, effects: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        return np.array([self.aside.take(self.rows[a:b], 0).T @ effects[a:b] for a, b in pairwise(bounds)])

    def all_scores(self, effects: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        others = [] if self.others is None else [self.others.scores(self.rows, effects, bounds)]
        return np.concatenate([self.aside_scores(effects, bounds), *others], axis=1)


@dataclass(frozen=True)
class Split:
    """One segment's LD from people who play no other role.

    `noise` (variants × `NOISE_ROWS`) and `held_out` (variants × h) have columns that are close to independent draws
    from N(0, Σ). `band` comes from the other `n_ref` people.
    """

    band: Band
    n_ref: int
    noise: np.ndarray
    groups: Sequence[Group]

    def take(self, rows: np.ndarray) -> "Split":
        if len(rows) == self.band.size:
            return self
        groups = [each._replace(rows=each.rows[rows], scale=each.scale[rows]) for each in self.groups]
        return Split(self.band.take(rows), self.n_ref, self.noise.take(rows, 0), groups)

    @property
    def held_out(self) -> np.ndarray:
        return side_by_side((each.population, each.columns()) for each in self.groups).T

    def held_out_scores(self, effects: np.ndarray) -> np.ndarray:
        """Within each stretch: stretches × h × the trailing axes of `effects`."""
        return self._scores(effects, lambda group, *arguments: group.mixed(group.aside_scores(*arguments)))

    def panel_scores(self, effects: np.ndarray) -> np.ndarray:
        """The same of all the people that the panel can show."""
        return self._scores(effects, Group.all_scores)

    def _scores(self, effects: np.ndarray, find: Callable[..., np.ndarray]) -> np.ndarray:
        flat, bounds = np.asarray(effects, np.float32).reshape(len(effects), -1), stretch_bounds(self.band.coordinate)
        found = side_by_side((each.population, find(each, flat * each.scale[:, None], bounds)) for each in self.groups)
        return found.reshape(*found.shape[:2], *effects.shape[1:]).astype(float)


def side_by_side(parts: Iterable[tuple[int, np.ndarray]]) -> np.ndarray:
    """Populations' values, with people on the last axis but one, joined so that their mean outer product is the sum of
    the populations'. Parts of one population are added, so people keep their place."""
    found: dict[int, np.ndarray] = {}
    for population, values in parts:
        found[population] = found[population] + values if population in found else values
    if len(found) == 1:
        return values
    total = sum(each.shape[-2] for each in found.values())
    return np.concatenate([found[k] * (total / found[k].shape[-2]) ** 0.5 for k in sorted(found)], axis=-2)


@lru_cache(maxsize=32)
def rotation(size: int, *seed: int) -> tuple[np.ndarray, np.ndarray]:
    """What mixes the people set aside, until they are close to normal, into the noise and the held-out columns."""
    q, r = np.linalg.qr(np.random.default_rng([*seed, size]).standard_normal((size, size)))
    noise, held_out = np.split((q * np.sign(np.diag(r))).astype(np.float32), [NOISE_ROWS], axis=1)
    return noise.copy(), held_out.copy()
