"""`hail-selftrain score`."""

from argparse import Namespace
from typing import Any

from ..engine import files
from ..lifting.liftover import builds_of
from ..scoring.score import MIN_OVERLAP, score_people
from ..weights.weight_files import read_weight_files
from .inputs import (
    genome_named,
    genotype_options,
    has_draws,
    holds_genotypes,
    is_table,
    lifted_weights,
    name_of,
    open_weights,
)
from .outputs import check_columns, check_outputs, file_or_table, say, write_people, write_table
from .people import FOUND, SD


def run(arguments: Namespace) -> None:
    genotypes, paths = _divide([arguments.genotypes, *arguments.weights])
    check_outputs(arguments, [file_or_table(arguments.out)], [*genotypes, *paths, arguments.chain])
    names, options = [name_of(path) for path in paths], genotype_options(arguments)
    others = (
        []
        if is_table(arguments.out)
        else ["s", "fam_id", "call_rate", *(name + end for name in names for end in (SD, FOUND))]
    )
    check_columns([*names, *others], "scores are named after their files, so rename one")
    genome = arguments.weights_genome or ("default" if arguments.chain else arguments.reference_genome)
    weights = {name: _open(path, genome_named(genome), arguments) for name, path in zip(names, paths, strict=True)}
    if arguments.chain:
        new = builds_of(arguments.chain)[1]
        if arguments.reference_genome not in ("default", new.name):
            raise ValueError(f"the chain leads to {new}, and the genotypes are on {arguments.reference_genome}")
        if arguments.aligned:
            raise ValueError("--aligned cannot hold after --chain: builds differ in which allele is the reference")
        weights = lifted_weights(weights, arguments.chain, "--weights-genome")
    min_overlap = MIN_OVERLAP if arguments.min_overlap is None else arguments.min_overlap
    scored = score_people(genotypes, weights, min_overlap, arguments.aligned, **options)
    totals, overlaps = scored.totals, dict(zip(names, scored.totals.overlaps, strict=True))
    if is_table(arguments.out):
        write_table(arguments, scored.table())
    else:
        columns = dict(zip(names, totals.scores.T, strict=True)) | {"call_rate": totals.call_rate}
        if totals.score_sd is not None:
            columns |= {a + SD: sd for a, sd in zip(names, totals.score_sd.T, strict=True) if has_draws(weights[a])}
        found = {name + FOUND: round(overlap.variance_found, 6) for name, overlap in overlaps.items()}
        write_people(arguments.out, scored.keys, columns, found)
    for name, overlap in overlaps.items():
        say(f"{name}: {overlap.n_found:,} of {overlap.n_variants:,} variants, {overlap.variance_found:.1%} of variance")


def _open(path: str, genome: str | None, arguments: Namespace) -> Any:
    is_text = not (is_table(path) or files.is_folder(path))
    return read_weight_files(path, genome) if is_text and not arguments.chain else open_weights(path, genome)


def _divide(paths: list[str]) -> tuple[list[str], list[str]]:
    """The genotypes, which the shell may have made several, and the weights."""
    is_genotypes = [i == 0 or holds_genotypes(path) for i, path in enumerate(paths)]
    if all(is_genotypes):
        raise ValueError("all of these are genotypes: name the fits or scoring files after them")
    return paths[: is_genotypes.index(False)], paths[is_genotypes.index(False) :]
