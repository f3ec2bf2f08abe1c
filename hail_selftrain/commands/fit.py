"""`hail-selftrain fit`."""

from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd

import hail_selftrain as hst

from ..genotypes.reader import variants_of
from ..hail_io.sources import find_sources
from ..ld.panel import LDPanel
from ..training.auxiliary import MAX_STUDIES
from ..training.fit import KIND, Fit
from .inputs import is_table, read_table
from .outputs import FILE, Outputs, check_outputs, in_folder, say, write_frame
from .session import any_remote, start_hail
from .traits import Trait, auxiliary_traits, read_sheet

_AT_A_TIME = 10  # traits in memory, which share their passes over the LD


def run(arguments: Namespace) -> None:
    traits, others = _traits(arguments), auxiliary_traits(arguments)
    names, paths = [trait.name for trait in traits], [[arguments.out], [arguments.weights], [arguments.report]]
    if arguments.sheet:
        endings = [".fit", ".txt.gz" if arguments.format == "pgs_catalog" else ".txt", ".html"]
        paths = [in_folder(folder, names, ending) for [folder], ending in zip(paths, endings, strict=True)]
    summary = arguments.sheet and f"{arguments.out.rstrip('/')}/fits.tsv"
    everything = [*traits, *(trait for trait, _ in others)]
    sources = [path for trait in everything for path in (*trait.gwas, trait.chain)]
    if arguments.annotations or arguments.variants or any_remote(sources) or any(t.needs_hail for t in everything):
        start_hail(arguments)
    outputs: Outputs = [(path, kind) for some, kind in zip(paths, (KIND, FILE, FILE), strict=True) for path in some]
    check_outputs(arguments, [*outputs, (summary, FILE)], [*sources, arguments.sheet, *arguments.variants])
    for path in sources:
        if path and not is_table(path):
            find_sources(path)

    rows = []
    for fit, out, weights, report in zip(_fits(arguments, traits, others), *paths, strict=True):
        with ThreadPoolExecutor(1) as beside:
            written = beside.submit(fit.write, out, overwrite=arguments.overwrite)
            _export(fit, weights, report, arguments)
            written.result()
        if summary:
            rows.append(_summary(fit))
            write_frame(summary, pd.DataFrame(rows))


def _export(fit: Fit, weights: str | None, report: str | None, arguments: Namespace) -> None:
    say(repr(fit))
    if report:
        fit.report(report, overwrite=arguments.overwrite)
    if weights and arguments.sheet and not fit.variants["weight"].any():
        say(f"{fit.name} has no weights to export.")
    elif weights:
        hst.export_weights(fit, weights, format=arguments.format, overwrite=arguments.overwrite)


def _traits(arguments: Namespace) -> list[Trait]:
    if bool(arguments.gwas) == bool(arguments.sheet):
        raise ValueError("give either the files of one GWAS, or a --sheet of several")
    if arguments.variants_genome and not arguments.variants:
        raise ValueError("--variants-genome is the build of --variants, which was not given")
    if arguments.sheet and (arguments.name or arguments.prevalence or arguments.trait_sd):
        raise ValueError("--name, --prevalence and --trait-sd describe one trait: make them columns of the --sheet")
    traits = read_sheet(arguments.sheet, Trait.of(arguments)) if arguments.sheet else [Trait.of(arguments)]
    if arguments.joint and not 1 < len(traits) <= MAX_STUDIES:
        raise ValueError(f"--joint needs a --sheet of 2 to {MAX_STUDIES} traits, found {len(traits):,}")
    return traits


def _fits(arguments: Namespace, traits: list[Trait], others: list[tuple[Trait, str]]) -> Iterator[Fit]:
    ld = hst.read_ld_panel(arguments.ld)
    options = {name: getattr(arguments, name) for name in ("joint", "draws", "max_variants", "checkpoint", "seed")}
    options |= {"annotations": arguments.annotations and read_table(arguments.annotations)}
    options |= {"variants": _variants(arguments, ld)}
    options["auxiliary"] = {
        trait.name: (trait.read(), ld if panel == arguments.ld else hst.read_ld_panel(panel)) for trait, panel in others
    } or None
    step = len(traits) if arguments.joint else _AT_A_TIME
    for start in range(0, len(traits), step):
        batch = traits[start : start + step]
        yield from hst.self_train(
            {trait.name: _read(trait, arguments) for trait in batch},
            ld,
            prevalence={trait.name: trait.prevalence for trait in batch},
            trait_sd={trait.name: trait.trait_sd for trait in batch},
            **options,
        ).values()


def _read(trait: Trait, arguments: Namespace) -> Any:
    try:
        return trait.read()
    except ValueError as error:
        raise ValueError(f"{trait.name}: {error}" if arguments.sheet else error) from error


def _variants(arguments: Namespace, ld: LDPanel) -> Any:
    if not arguments.variants:
        return None
    return variants_of(arguments.variants, reference_genome=arguments.variants_genome or ld.genome.name)


def _summary(fit: Fit) -> dict[str, Any]:
    return {
        "name": fit.name,
        "variants": len(fit.variants),
        **dict(zip(("r2", "r2_low", "r2_high"), (fit.r2, *fit.r2_interval), strict=True)),
        "heritability": fit.heritability,
        "liability_r2": fit.liability_r2,
        "auc": fit.auc,
        "cautions": " ".join(fit.cautions),
    }
