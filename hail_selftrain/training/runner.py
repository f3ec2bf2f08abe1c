"""Passes over a panel's segments for several fits at once, which can resume from a checkpoint."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar, get_type_hints

import numpy as np

from ..engine import files
from ..engine.mapping import map_tasks
from ..ld.segment_ref import SegmentRef
from ..sumstats.studies import SumStats
from .plan import Features, Plan, Together
from .workspace import Peers, SegmentLD, Work

Result = TypeVar("Result", bound=tuple)
#: Gives a task its own argument, from the number of its plan and its segment.
Given = Callable[[int, SegmentRef], Any]


class _Cache(dict[int, dict[int, SegmentLD] | None]):
    """The segments whose LD later passes on this machine reuse. It reaches an executor without that LD."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Cache, (dict.fromkeys(self),)


class _Pass(NamedTuple):
    task: Callable[[Work], Any]
    name: str
    plans: Sequence[Plan]
    seed: int
    own_people: bool
    together: Together | None
    cache: _Cache


@dataclass(frozen=True)
class Runner:
    """Maps a task over the segments in which a planned study has variants. `features` are by study.

    `n_ref` is the panel's effective size. `validation_ld` is the same panel as weighted to a validation study.

    With a `checkpoint` folder, each finished task is written there, and one that is already there is not run again.
    With `own_people` the panel is not split. Studies that are fitted `together` may have `other_ld`, numbered from 1,
    each with its effective size. Without `far_ld` the panel's people are known to be in the GWAS, and cannot show it.
    """

    segments: Sequence[SegmentRef]
    n_ref: int
    sumstats: SumStats
    seed: int
    features: Sequence[Features] = ()
    checkpoint: str | None = None
    own_people: bool = False
    far_ld: bool = True
    validation_ld: Sequence[SegmentRef] = ()
    other_ld: Sequence[tuple[Sequence[SegmentRef], int]] = ()
    together: Together | None = None
    _cache: _Cache = field(default_factory=_Cache)

    @property
    def has_own_genotypes(self) -> bool:
        return self.own_people and self.segments[0].load().has_genotypes

    def plan(self, study: int, validation: int | None = None) -> Plan:
        return Plan(study, int(self.sumstats.observed[:, study].sum()), validation)

    def n_ref_of(self, plan: Plan) -> int:
        return self.other_ld[plan.ld - 1][1] if plan.ld else self.n_ref

    def features_of(self, plan: Plan) -> Features:
        return self.features[plan.study] if self.features else Features.none(len(self.sumstats))

    def observing(self, plans: Sequence[Plan], masks: Iterable[np.ndarray]) -> "Runner":
        """This runner with each plan's study kept to the variants of its mask."""
        observed = self.sumstats.observed.copy("F")
        for plan, mask in zip(plans, masks, strict=True):
            observed[:, plan.study] &= mask
        return replace(self, sumstats=replace(self.sumstats, observed=observed), _cache=_Cache())

    def caching(self, segments: Sequence[SegmentRef]) -> "Runner":
        """This runner, keeping the LD of these segments between passes."""
        return replace(self, _cache=_Cache(dict.fromkeys(ref.index for ref in segments)))

    def sample(self, plans: Sequence[Plan], n_variants: int) -> list[SegmentRef]:
        """Segments spread evenly along the genome that hold about this many of each study's variants, or all."""
        chosen: dict[int, SegmentRef] = {}
        for plan in plans:
            occupied = [ref for ref in self.segments if self._holds(plan, ref)]
            count = min(len(occupied), int(np.ceil(len(occupied) * n_variants / plan.n_variants)))
            places = (np.arange(count) + 0.5) * len(occupied) / count
            chosen |= {occupied[int(place)].index: occupied[int(place)] for place in places}
        return [chosen[index] for index in sorted(chosen)]

    def variants_in(self, ref: SegmentRef) -> slice:
        return self.sumstats.between(ref.start, ref.stop)

    def join(self, plan: Plan, pieces: Iterable[np.ndarray]) -> np.ndarray:
        """Every segment's values at a study's variants, as one array over all variants with 0 elsewhere."""
        values = np.concatenate(list(pieces))
        joined = np.zeros((len(self.sumstats), *values.shape[1:]), values.dtype)
        joined[self.sumstats.observed[:, plan.study]] = values
        return joined

    def gather(
        self, task: Callable[[Work], Result], name: str, plans: Sequence[Plan], **options: Any
    ) -> list[list[Result]]:
        """Each plan's results of `run`."""
        results: list[list[Result]] = [[] for _ in plans]
        for number, _, result in self.run(task, name, plans, **options):
            results[number].append(result)
        return results

    def run(
        self,
        task: Callable[[Work], Result],
        name: str,
        plans: Sequence[Plan],
        *,
        segments: Sequence[SegmentRef] | None = None,
        given: Given = lambda number, ref: None,
    ) -> Iterator[tuple[int, SegmentRef, Result]]:
        """Yield (plan's number, segment, result) in the genome's order. `name` labels and seeds the pass.

        `task` returns a named tuple of arrays, or of such tuples, and is safe to run twice.
        """
        holders = {
            ref: [i for i, plan in enumerate(plans) if self._holds(plan, ref)] for ref in segments or self.segments
        }
        paths = {ref: f"{self.checkpoint}/{name.replace(' ', '-')}-{ref.index}.npz" for ref in holders if holders[ref]}
        done = {ref for ref, path in paths.items() if self.checkpoint and files.exists(path)}

        def job(ref: SegmentRef) -> _Job:
            variants = self.variants_in(ref)
            parts = {i: (self.features_of(plans[i]).take(variants), given(i, ref)) for i in holders[ref]}
            refs = [ref, *(segments[ref.index] for segments, _ in self.other_ld)]
            return refs, self.sumstats.take(variants), parts

        shared = _Pass(task, name, plans, self.seed, self.own_people, self.together, self._cache)
        jobs = (job(ref) for ref in paths if ref not in done)
        results = map_tasks(_run_job, jobs, label=name, shared=shared, total=len(paths) - len(done))
        for ref, path in paths.items():
            if ref in done:
                arrays = iter(files.read_arrays(path).values())
                found = [_unflatten(get_type_hints(task)["return"], arrays) for _ in holders[ref]]
            else:
                found = next(results)
                if self.checkpoint:
                    files.write_arrays(path, {str(i): array for i, array in enumerate(_flatten(found))})
            yield from ((number, ref, result) for number, result in zip(holders[ref], found, strict=True))
        next(results, None)  # nothing is left, but the map must see its own end

    def _holds(self, plan: Plan, ref: SegmentRef) -> bool:
        return bool(self.sumstats.observed[self.variants_in(ref), plan.study].any())


_Job = tuple[list[SegmentRef], SumStats, dict[int, tuple[Features, Any]]]


def total(results: Sequence[Result]) -> Result:
    """Named tuples added up, field by field."""
    return type(results[0])(*(np.sum(values, axis=0) for values in zip(*results, strict=True)))


def _run_job(job: _Job, shared: _Pass) -> list[Any]:
    refs, sumstats, parts = job
    index, together = refs[0].index, shared.together
    plans = {
        plan.study: plan for plan in (*(together.plans if together else ()), *map(shared.plans.__getitem__, parts))
    }
    lds = shared.cache.get(index) or {}
    for number in {plan.ld for plan in plans.values()} - set(lds):
        own = [study for study, plan in plans.items() if plan.ld == number]
        lds[number] = SegmentLD(refs[number], sumstats, own, shared.seed, shared.own_people and not number)
    if index in shared.cache:
        shared.cache[index] = lds
    seed = [shared.seed, index, zlib.crc32(shared.name.encode())]
    peers = Peers(together, np.flatnonzero(sumstats.observed[:, list(plans)].any(axis=1))) if together else None
    given = {shared.plans[number].study: part for number, part in parts.items()}
    marks = replace(Features.none(len(sumstats)), annotations=next(iter(given.values()))[0].annotations)
    works = {}
    for study, plan in plans.items():
        variants = np.flatnonzero(sumstats.observed[:, study])
        works[study] = Work(lds[plan.ld], plan, variants, *given.get(study, (marks, None)), seed, peers)
    if peers:
        peers.works.extend(works.values())
    results = [shared.task(works[study]) for study in given]
    if peers:
        peers.clear()  # they refer to each other, and would hold their LD until a collection
    return results


def _flatten(value: Any) -> list[Any]:
    return [leaf for part in value for leaf in _flatten(part)] if isinstance(value, tuple | list) else [value]


def _unflatten(kind: Any, arrays: Iterator[np.ndarray]) -> Any:
    if not hasattr(kind, "_fields"):
        return next(arrays)[()]
    return kind(*(_unflatten(part, arrays) for part in get_type_hints(kind).values()))
