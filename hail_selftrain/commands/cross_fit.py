"""`hail-selftrain cross-fit`."""

from argparse import Namespace

import hail as hl

import hail_selftrain as hst

from ..genotypes.reader import variants_of
from ..hail_io.samples_table import collect_people, numbers_expr
from ..scoring.phenotypes import label_expr
from ..training.fit import KIND
from .inputs import genotype_options, is_table, read_table
from .outputs import FILE, Outputs, check_outputs, file_or_table, in_folder, say, write_frame, write_people, write_table
from .people import INFLATION, People, field_of, open_people
from .traits import auxiliary_traits

_LABELS = ("fold", "family", "population")
_LEAST_COUNT = 5


def run(arguments: Namespace) -> None:
    if arguments.min_count < _LEAST_COUNT:
        raise ValueError(f"--min-count must be {_LEAST_COUNT} or more, found {arguments.min_count}")
    patterns = [*arguments.phenotype, *arguments.covariates, arguments.group, arguments.family]
    people = People(open_people(arguments, patterns), patterns)
    names = people.names(arguments.phenotype)
    paths, reports = in_folder(arguments.fits, names, ".fit"), in_folder(arguments.reports, names, ".html")
    outputs: Outputs = [file_or_table(arguments.out), (arguments.accuracy, FILE), *((path, KIND) for path in paths)]
    outputs += [(path, FILE) for path in reports]
    inputs = [
        *arguments.genotypes,
        *arguments.people,
        arguments.annotations,
        *(path for path, _ in arguments.auxiliary),
    ]
    check_outputs(arguments, outputs, inputs)
    covariates = people.covariates(arguments.covariates)
    values = {"y": {name: people.phenotype(name) for name in names}, **covariates}
    table, options = people.table(values, group=arguments.group, family=arguments.family), genotype_options(arguments)
    result = hst.cross_fit(
        arguments.genotypes,
        table.y,
        covariates=[table[name] for name in covariates],
        **{name: field_of(table, name) for name in ("group", "family")},
        ld=arguments.ld and hst.read_ld_panel(arguments.ld),
        variants=variants_of(arguments.variants, reference_genome=options["reference_genome"])
        if arguments.variants
        else None,
        auxiliary={trait.name: (trait.read(), hst.read_ld_panel(ld)) for trait, ld in auxiliary_traits(arguments)}
        or None,
        annotations=arguments.annotations and read_table(arguments.annotations),
        prevalence=_prevalences(arguments.prevalence),
        **{name: getattr(arguments, name) for name in ("folds", "joint", "seed")},
        **options,
    )
    if is_table(arguments.out):
        write_table(arguments, result.scores)
    else:
        _write_scores(arguments.out, result.scores)
    for fit, path in zip(result.fit.values(), paths, strict=True):
        if path:
            fit.write(path, overwrite=arguments.overwrite)
    if arguments.accuracy:
        write_frame(arguments.accuracy, result.accuracy)
    say(repr(result))
    for name, path in zip(names, reports, strict=True):
        if path:
            result.report(path, name, min_count=arguments.min_count, overwrite=arguments.overwrite)


def _write_scores(path: str, scores: hl.Table) -> None:
    labels = {name: label_expr(scores[name]) for name in _LABELS}
    numbers = {name: numbers_expr("cross-fit", scores[name]) for name in ("score", "pcs")}
    keys, found = collect_people("cross-fit", **numbers, **labels)
    columns = {f"{name}_score": values for name, values in zip(scores.score, found["score"].T, strict=True)}
    columns |= {f"pcs{i}": values for i, values in enumerate(found["pcs"].T, 1)}
    inflations = {f"{name}_score{INFLATION}": value for name, value in hl.eval(scores.variance_inflation).items()}
    write_people(path, keys, columns | {name: found[name] for name in labels}, inflations)


def _prevalences(pairs: list[tuple[str, str]]) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in pairs}
    except ValueError:
        raise ValueError("--prevalence must be a phenotype's name and a number, such as is_case=0.05") from None
