"""`hail-selftrain evaluate`."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import hail as hl
import numpy as np

import hail_selftrain as hst

from ..cross_fitting.held_out import HeldOut
from ..cross_fitting.result import accuracy_text
from ..genotypes.reader import opened
from ..messages import warning
from ..scoring.accuracy import TOP
from ..scoring.phenotypes import Phenotyped
from .inputs import genotype_options, name_of
from .outputs import FILE, check_outputs, say, write_frame
from .people import FOUND, INFLATION, PeopleFile, field_of, scores_and_people

_PARTLY_FOUND = 0.9


def run(arguments: Namespace) -> None:
    outputs = [(arguments.out, FILE), (arguments.report, FILE)]
    check_outputs(arguments, outputs, [arguments.scores, *arguments.people, *arguments.genotypes])
    if bool(arguments.fit) != bool(arguments.genotypes):
        raise ValueError("--fit and --genotypes go together: they show whether these people were in the fit's GWAS")
    source, scores, people = scores_and_people(arguments, [arguments.phenotype, *arguments.covariates, arguments.group])
    trait = people.one(arguments.phenotype)
    covariates = people.covariates(arguments.covariates)
    table = people.table({"score": scores, "y": people.phenotype(trait), **covariates}, group=arguments.group)
    for name, share in source.constants(list(scores), FOUND).items():
        if share < _PARTLY_FOUND:
            warning(f"the genotypes had only {share:.0%} of the variance of {name}")
    options: dict[str, Any] = {"covariates": [table[name] for name in covariates], "group": field_of(table, "group")}
    page = {"name": trait, "min_count": arguments.min_count, "overwrite": arguments.overwrite}
    top = arguments.top or TOP
    if inflation := _inflation(source, list(scores)):
        cohort = Phenotyped.of("evaluate", table.score, table.y, **options)
        held_out = HeldOut(replace(cohort, inflation=dict.fromkeys(cohort.names, inflation)), arguments.prevalence)
        accuracy = held_out.report(arguments.report, top=top, **page) if arguments.report else held_out.accuracy(top)
    else:
        options |= {"prevalence": arguments.prevalence, "top": top}
        if arguments.fit:
            options["fit"] = _fits(arguments.fit, list(scores))
            options["genotypes"] = opened(arguments.genotypes, **genotype_options(arguments))
        if arguments.report:
            page["overlap"] = _overlap(source, list(scores))
            accuracy = hst.cohort_report(table.score, table.y, arguments.report, **page, **options)
        else:
            accuracy = hst.evaluate_scores(table.score, table.y, **options)
    if arguments.out:
        write_frame(arguments.out, accuracy)
    say(accuracy_text(accuracy))


def _inflation(source: PeopleFile, scores: list[str]) -> float | None:
    """The largest that `cross-fit` wrote beside these scores, or None if they are not its own."""
    if source.table is not None and "variance_inflation" in source.table.globals:
        stored = hl.eval(source.table.variance_inflation)
        values = list(stored.values()) if isinstance(stored, hl.Struct) else np.atleast_1d(stored).tolist()
        by_name = dict(zip(source.members("score"), values, strict=False))
        found = {name: by_name[name] for name in scores if name in by_name}
    else:
        found = source.constants(scores, INFLATION)
    if found and (others := [name for name in scores if name not in found]):
        raise ValueError(f"{next(iter(found))} is cross-fitted and {others[0]} is not: evaluate them apart, by --score")
    return max(found.values(), default=None)


def _fits(paths: list[str], scores: list[str]) -> dict[str, Any]:
    names = scores if len(paths) == len(scores) == 1 else [name_of(path) for path in paths]
    if unknown := [name for name in names if name not in scores]:
        raise ValueError(f"no score is named after the fit {unknown[0]}: choose its column with --score")
    return {name: hst.read_fit(path) for name, path in zip(names, paths, strict=True)}


def _overlap(source: PeopleFile, scores: list[str]) -> hl.Struct | None:
    """What `score` kept in a Table."""
    if source.table is None or "overlap" not in source.table.globals:
        return None
    found = hl.eval(source.table.overlap)
    return found if isinstance(found, hl.Struct) and ("variance_found" in found or set(scores) <= set(found)) else None
