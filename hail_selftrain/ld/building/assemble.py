"""From packed genotypes, wherever they came from, to a stored panel."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ...engine.mapping import map_tasks
from ...engine.memory import release_memory
from ...engine.stored import Folder
from ...genotypes.on_disk import GenotypeRows
from ...genotypes.packed import AlleleCounts
from ...variants.frames import encode, floats
from ...variants.genome import Genome
from ..panel import LDPanel
from ..populations import Population
from ..regions import shared_regions
from ..segment_ref import SegmentRef
from . import tasks
from .blocks import Blocks
from .samples import People
from .selection import Selection

_COMMON = 0.05  # minor allele frequency of the variants that are searched for structure


@dataclass(frozen=True)
class Options:
    """The user's choices for a panel made from genotypes."""

    blocks: Blocks | None
    use_cm: bool
    min_mac: float
    min_call_rate: float
    correct_structure: bool

    def __post_init__(self) -> None:
        if not self.min_mac >= 0:
            raise ValueError(f"'min_mac' must be 0 or more, found {self.min_mac}")
        if not 0 <= self.min_call_rate <= 1:
            raise ValueError(f"'min_call_rate' must be from 0 to 1, found {self.min_call_rate}")


def assemble(
    folder: Folder,
    frame: pd.DataFrame,
    rows: GenotypeRows,
    genome: Genome,
    people: People,
    options: Options,
    source: str,
) -> LDPanel:
    """Choose variants and people, plan each contig, and write the segments into `folder`."""
    selection = Selection(frame, genome, source)
    counts = _screen(selection, rows, people, options)
    selection.drop_duplicates(merit=counts.called)
    common, contigs = common_autosomal(selection, counts, genome)
    if people.inspect(rows.take(common).take_people(people.kept), contigs, options.correct_structure):
        counts = _screen(selection, rows, people, options)

    variants = selection.variants(counts.frequency, counts.minor)
    rows = rows.take(selection.rows).take_people(people.kept)
    spans, position = selection.contigs(), variants["position"].to_numpy()
    cm = floats(frame, "cm")[selection.rows] if options.use_cm else None
    maps = {contig: None if cm is None else _map(cm[span], contig) for contig, span in spans.items()}
    block_ids = {} if options.blocks is None else options.blocks.assign(spans, position, genome)
    groups = [(rows.take_people(each), people.basis_of(each)) for each in people.populations.values()]
    frequencies = [variants["frequency"].to_numpy()]
    if len(groups) > 1:
        frequencies = [count_alleles(own, None)[0].frequency for own, _ in groups]
    plans = [
        tasks.ContigTask(own.take(span), frequency[span], maps[contig], block_ids.get(contig), basis)
        for contig, span in spans.items()
        for (own, basis), frequency in zip(groups, frequencies, strict=True)
    ]
    planned, sizes = list(map_tasks(tasks.plan, plans, label="Measuring LD decay")), [own.n_people for own, _ in groups]
    regions: list[tuple[str, int, int]] = []
    coordinates, long_range = [], []
    for number, (contig, span) in enumerate(spans.items()):
        layouts = shared_regions(planned[number * len(groups) : (number + 1) * len(groups)], sizes)
        coordinates.append([layout.coordinate for layout in layouts])
        regions += [(contig, *bounds) for bounds in pairwise((span.start + layouts[0].cuts).tolist())]
        for first, stop in layouts[0].long_range:
            inside = position[span][first:stop]
            long_range.append((contig, int(inside[0]), int(inside[-1]), len(inside)))

    coordinate = np.concatenate(coordinates, axis=1)
    refs = [SegmentRef(i, *region, "") for i, region in enumerate(regions)]
    populations = [
        Population(name, sizes[k], refs, frequencies[k]).stored_in(folder, k)
        for k, name in enumerate(people.populations)
    ]
    jobs = (
        tasks.SegmentTask(own.take(slice(ref.start, ref.stop)), place[ref.start : ref.stop], ref.path, basis)
        for population, (own, basis), place in zip(populations, groups, coordinate, strict=True)
        for ref in population.segments
    )
    individual = list(
        map_tasks(
            tasks.write_segment,
            jobs,
            label="Writing LD",
            shared=people.widely_related,
            total=len(regions) * len(groups),
        )
    )
    release_memory()
    description = {
        "source": source.rpartition("/")[2],
        **_describe(rows, options),
        "contigs_cut_at_blocks": list(block_ids),
        **people.description,
    }
    return LDPanel(
        variants,
        genome,
        populations,
        any(individual),
        description,
        people.cautions,
        selection.lost,
        long_range,
    )


def count_alleles(rows: GenotypeRows, basis: np.ndarray | None) -> tuple[AlleleCounts, np.ndarray]:
    counts, varies = zip(
        *map_tasks(tasks.count_alleles, rows.runs(), label="Counting alleles", shared=basis), strict=True
    )
    return AlleleCounts(*map(np.concatenate, zip(*counts, strict=True))), np.concatenate(varies)


def _screen(selection: Selection, rows: GenotypeRows, people: People, options: Options) -> AlleleCounts:
    """Count alleles in the people kept, and drop the variants that say too little about LD."""
    counts, varies = count_alleles(rows.take_people(people.kept), people.basis)
    call_rate = counts.called / len(people.kept)
    selection.drop(call_rate < options.min_call_rate, f"call rate under {options.min_call_rate:g}")
    selection.drop(~counts.varies, "constant")
    selection.drop(counts.minor < options.min_mac, f"minor allele count under {options.min_mac:g}")
    selection.drop(~varies, "explained by the covariates")
    return counts


def common_autosomal(selection: Selection, counts: AlleleCounts, genome: Genome) -> tuple[np.ndarray, np.ndarray]:
    """Rows and contig numbers. On the other contigs, sex and haplogroups would pass for ancestry."""
    codes, names = encode(selection.frame["contig"])
    others = {*genome.y_contigs, *genome.mt_contigs, "Y", "MT"}
    autosomal = np.array([not genome.is_x(name) and not {name, genome.plain_contig(name)} & others for name in names])
    rows = selection.rows
    rows = rows[autosomal[codes[rows]] & (np.abs(counts.frequency[rows] - 0.5) <= 0.5 - _COMMON)]
    return rows, codes[rows]


def _map(cm: np.ndarray, contig: str) -> np.ndarray:
    if not np.isfinite(cm).all():
        fault = "is missing for some variants"
    elif (np.diff(cm) < 0).any():
        fault = "falls as the position rises"
    elif len(cm) > 100 and cm[0] == cm[-1]:
        fault = f"is {cm[0]:g} for every variant"
    else:
        return cm
    raise ValueError(f"the genetic map {fault} on contig {contig}: mend it, or leave it out, as none is needed")


def _describe(rows: GenotypeRows, options: Options) -> dict[str, Any]:
    return {
        "format": "dosages" if rows.dosages else "calls",
        "distance": "cM" if options.use_cm else "LD decay",
        "min_mac": options.min_mac,
        "min_call_rate": options.min_call_rate,
    }
