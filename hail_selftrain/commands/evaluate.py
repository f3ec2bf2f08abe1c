"""`hail-selftrain evaluate`."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

import hail as hl
import numpy as np

import hail_selftrain as hst

from ..cross_fitting.held_out import HeldOut
from ..cross_fitting.result import accuracy_text
from ..genotypes.reader import opened
from ..hail_io.samples_table import Shape
from ..messages import warning
from ..scoring.accuracy import TOP, measure
from ..scoring.phenotypes import Phenotyped
from ..scoring.sample_overlap import check_scores
from .inputs import genotype_options, name_of
from .outputs import FILE, check_outputs, say, write_frame
from .people import FOUND, INFLATION, People, PeopleFile, scores_and_people

_PARTLY_FOUND = 0.9


def run(arguments: Namespace) -> None:
    outputs = [(arguments.out, FILE), (arguments.report, FILE)]
    check_outputs(arguments, outputs, [arguments.scores, *arguments.people, *arguments.genotypes])
    if bool(arguments.fit) != bool(arguments.genotypes):
        raise ValueError("--fit and --genotypes go together: they show whether these people were in the fit's GWAS")
    source, scores, people = scores_and_people(arguments, [arguments.phenotype, *arguments.covariates, arguments.group])
    trait, caller = people.one(arguments.phenotype), "cohort_report" if arguments.report else "evaluate_scores"
    cohort, top = _cohort(caller, people, scores, trait, arguments), arguments.top or TOP
    for name, share in source.constants(list(scores), FOUND).items():
        if share < _PARTLY_FOUND:
            warning(f"the genotypes had only {share:.0%} of the variance of {name}")
    page = {"name": trait, "min_count": arguments.min_count, "overwrite": arguments.overwrite, "top": top}
    if inflation := _inflation(source, list(scores)):
        held_out = HeldOut(replace(cohort, inflation=dict.fromkeys(cohort.names, inflation)), arguments.prevalence)
        accuracy = held_out.report(arguments.report, **page) if arguments.report else held_out.accuracy(top)
    else:
        fits = _fits(arguments.fit, list(scores)) if arguments.fit else None
        genotypes = fits and opened(arguments.genotypes, **genotype_options(arguments))
        check = partial(check_scores, caller, fits=fits, genotypes=genotypes)
        if arguments.report:
            from ..report.cohort import overlaps_by_name, write_cohort_report  # only a report waits for the plots

            page["overlaps"] = (found := _overlap(source, cohort.names)) and overlaps_by_name(found, cohort.names)
            page |= {"check": check, "prevalence": arguments.prevalence, "fit": fits}
            accuracy = write_cohort_report(cohort, arguments.report, **page)
        else:
            accuracy = measure(caller, cohort, arguments.prevalence, top)
            check(cohort)
    if arguments.out:
        write_frame(arguments.out, accuracy)
    say(accuracy_text(accuracy))


def _cohort(caller: str, people: People, scores: dict[str, np.ndarray], trait: str, arguments: Namespace) -> Phenotyped:
    """In the order of their IDs, so that the order of the files' rows changes nothing."""
    covariates, order = people.covariates(arguments.covariates), people.keys.in_order()[1]
    values = {
        "scores": np.column_stack(list(scores.values())),
        "group": people.labels(arguments.group) if arguments.group else np.full(len(order), "all", object),
        "phenotype": people.phenotype(trait),
        "covariates": np.hstack([np.empty((len(order), 0)), *covariates.values()]),
    }
    keys, values = replace(people.keys, lines=people.keys.lines.take(order)), {k: v[order] for k, v in values.items()}
    return Phenotyped.of_arrays(caller, keys, Shape(list(scores)), values, list(covariates))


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
