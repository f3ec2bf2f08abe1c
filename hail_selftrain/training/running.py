"""One run, from its studies to their fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine import files
from ..engine.mapping import map_tasks
from ..engine.memory import release_memory
from ..ld.panel import LDPanel
from ..models.bayes import BayesMixture
from ..models.protocol import Estimator
from ..sumstats.studies import SumStats
from .accuracy import is_mixed_model
from .annotations import Annotations
from .auxiliary import Run
from .checkpoint import running
from .fit import Fit
from .inputs import Trait, is_own_sample
from .outcome import Context, make_fit
from .plan import Features, Plan
from .runner import Runner
from .train import CohortJudge, allow_for_block_edges, thinned, train


@dataclass(frozen=True)
class Options:
    """The arguments of `self_train`, checked. `settings` are for the record, and `by_trait` adds each trait's own."""

    ld: LDPanel
    estimators: list[Estimator] | None
    annotations: Annotations | None
    outside: np.ndarray | None
    second: Trait | None
    judge: CohortJudge | None
    overlap: Any
    checkpoint: files.AnyPath | None
    settings: dict[str, Any]
    by_trait: Mapping[str, dict[str, Any]]


def for_each(function: Callable[[Any], Any], traits: Sequence[Any]) -> list[Any]:
    """`function` of each trait, on the driver's threads."""
    return list(map_tasks(lambda trait, _: function(trait), traits, label="Traits", on_driver=True))


def fit_run(run: Run, options: Options) -> list[Fit]:
    targets, (runner, plans), limit = (
        run.traits[: run.n_targets],
        _planned(run, options),
        options.settings["max_variants"],
    )
    plans = [replace(plan, n_draws=options.settings["draws"]) for plan in plans]
    estimators = options.estimators or ([] if run.together else [BayesMixture()])
    record = {"estimators": [[type(each).__name__, repr(each.grid())] for each in estimators]} | options.settings
    record["panel_split"], mixed = not runner.own_people, list(map(is_mixed_model, targets))
    deciding = record, [each.ancestry for each in run.traits], mixed, run.overlaps, options.overlap
    with running(options.ld, runner, deciding, options.checkpoint) as runner:
        n_factors = [trait.n_factor for trait in targets]
        results = train(runner, plans, estimators, n_factors=n_factors, mixed_models=mixed, cohort=options.judge)
        if not options.ld.individual_level and options.judge is None:
            results = allow_for_block_edges(runner, results)
    results = [thinned(runner, each, limit) if limit else each for each in results]
    release_memory()

    def finish(number: int) -> Fit:
        settings = record | {"auxiliary": list(run.overlaps[number])} | options.by_trait[targets[number].name]
        context = Context(options.ld, runner.sumstats, options.annotations, settings, run)
        return make_fit(targets[number], results[number], context)

    return for_each(finish, range(len(targets)))


def _planned(run: Run, options: Options) -> tuple[Runner, list[Plan]]:
    """The statistics are at the variants that any target has."""
    (first, *_), second, targets = run.traits, options.second, run.traits[: run.n_targets]
    rows = np.flatnonzero(np.bincount(np.concatenate([each.study.rows for each in targets])))
    sumstats = SumStats.stack([each.study for each in (*run.traits, second) if each], rows)
    features = Features.none(len(sumstats))
    if options.annotations is not None:
        features = replace(features, annotations=options.annotations.values[rows])
    if options.outside is not None:
        features = replace(features, outside=options.outside)
    runner = Runner(first.ld.segments, first.ld.n_people, sumstats, options.settings["seed"], [features] * len(targets))
    runner = replace(runner, own_people=is_own_sample(first.ld, targets))
    runner = replace(runner, far_ld=runner.own_people or not options.ld.description.get("may_share_people"))
    if second and not second.ancestry.is_like(first.ancestry):
        runner = replace(runner, validation_ld=second.ld.segments)
    validation = len(run.traits) if second else None
    if run.together is None:
        return runner, [replace(runner.plan(k, validation), fst=trait.fst) for k, trait in enumerate(targets)]
    plans, owners = [], [first]
    for plan, trait in zip(run.together.plans, run.traits, strict=True):
        if not any(owner.shares_ld_with(trait) for owner in owners):
            owners.append(trait)
        number = next(i for i, owner in enumerate(owners) if owner.shares_ld_with(trait))
        plans.append(replace(plan, ld=number, n_variants=runner.plan(plan.study).n_variants))
    plans[0] = replace(plans[0], validation=validation)
    other_ld = [(each.ld.segments, each.ld.n_people) for each in owners[1:]]
    runner = replace(runner, own_people=runner.own_people and not any(plan.ld for plan in plans[: len(targets)]))
    return replace(runner, other_ld=other_ld, together=replace(run.together, plans=plans)), plans[: len(targets)]
