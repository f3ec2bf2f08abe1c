"""The LD panel, and its form on disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import hail as hl
import numpy as np
import pandas as pd

from .. import __version__
from ..engine import files
from ..engine.mapping import map_tasks
from ..engine.paths import without_folders
from ..engine.stored import Folder, opening, writing
from ..hail_io.variant_tables import to_table
from ..messages import info, warning
from ..variants.frames import floats
from ..variants.genome import Genome
from .matrices.source import NOT_CHOSEN
from .mixture import effective_size
from .populations import EVERYONE, Population, mix
from .segment_ref import SegmentRef, copy_segment

KIND = "LD panel"
VERSION = 2
_HEAVY_LOSS = 0.5
_SHOWN = 8  # long-range regions that a panel prints
_NO_TAPER = 0.06  # over no more distance than this, the taper keeps 98% of any correlation
SHARED_AS = "shared_as"  # in the description of a shareable copy


@dataclass(frozen=True, eq=False, repr=False)
class LDPanel:
    """The LD among a set of variants, ready for :func:`self_train` to use on any number of traits.

    Make one with :func:`ld_panel` or :func:`import_ld_panel`, and open a kept one with :func:`read_ld_panel`.

    Attributes
    ----------
    variants : :class:`hail.Table`
        Keyed by ``locus, alleles``, with ``rsid``, ``frequency`` (of ``alleles[1]``) and ``mac`` (minor allele count).
    frame : :class:`pandas.DataFrame`
        The same variants in the same order, with ``contig, position, ref, alt`` for the key.
    n_people : :obj:`int`
        The people from whom the LD was measured.
    populations : :class:`pandas.DataFrame`
        Each ``population`` and its ``people``. :func:`self_train` weights them to each GWAS.
    qc : :class:`pandas.DataFrame`
        The source's variants by fate: ``used``, or the cause of their loss.
    long_range : :class:`pandas.DataFrame`
        Regions of long-range LD, which are neither cut nor tapered: ``contig, start, end, variants``.
    cautions : :obj:`list` of :obj:`str`
        Reasons why fits with this panel withhold their R².
    description : :obj:`dict`
        The source, the settings, and what was done about ancestry and relatives.
    individual_level : :obj:`bool`
        Whether the panel holds data on individuals, and so needs the same protection as their genotypes.
    """

    frame: pd.DataFrame
    genome: Genome
    _populations: list[Population]
    individual_level: bool
    description: dict[str, Any]
    cautions: list[str]
    _lost: dict[str, int]
    _long_range: list[tuple[str, int, int, int]]
    _regions: Sequence[SegmentRef] = ()  # where they are not those of the first population

    @property
    def n_people(self) -> int:
        return sum(each.n_people for each in self._populations)

    @property
    def populations(self) -> pd.DataFrame:
        return pd.DataFrame(
            [(each.name, each.n_people) for each in self._populations], columns=["population", "people"]
        )

    @cached_property
    def segments(self) -> Sequence[SegmentRef]:
        """The LD of all the people."""
        return self._pooled_segments(self.populations["people"].to_numpy() / self.n_people)

    @property
    def _stored(self) -> list[SegmentRef]:
        return [ref for each in self._populations for ref in each.segments]

    def _frequencies(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.column_stack([each.frequency[rows] for each in self._populations])

    def _pooled_segments(self, shares: np.ndarray) -> Sequence[SegmentRef]:
        used = [each for each, share in zip(self._populations, shares, strict=True) if share]
        if len(used) == 1 and used[0].own_row is None:
            return used[0].segments
        return mix(used, shares[shares > 0], self._regions or used[0].segments)

    def _weighted(self, shares: np.ndarray) -> "LDPanel":
        """The panel as one population with these `shares` of its own: its effective size, frequencies and counts."""
        if len(shares) == 1:
            return self
        sizes, frequencies = (
            self.populations["people"].to_numpy()[shares > 0],
            self._frequencies(slice(None))[:, shares > 0],
        )
        maf, own = np.minimum(frequencies, 1 - frequencies), shares[shares > 0]
        mac = (maf @ own) ** 2 / np.maximum(maf @ (own**2 / (2 * sizes)), 1e-300)
        pooled = Population(EVERYONE, effective_size(own, sizes), self._pooled_segments(shares), frequencies @ own)
        frame = self.frame.assign(frequency=pooled.frequency, mac=np.round(mac, 3))
        return replace(self, frame=frame, _populations=[pooled], _regions=())

    def __post_init__(self) -> None:
        for name in ("description", "cautions"):
            object.__setattr__(self, name, without_folders(getattr(self, name)))

    @cached_property
    def variants(self) -> hl.Table:
        return to_table(self.frame, self.genome)

    @cached_property
    def _is_tapered(self) -> bool:
        """False where LD is kept whole: among relatives, or in blocks too short to show its decay."""
        places = (ref.load().coordinate for ref in self.segments)
        blocks = (block for place in places for block in np.split(place, 1 + np.flatnonzero(np.diff(place) > 0.999)))
        return any(block[-1] - block[0] > _NO_TAPER for block in blocks)

    @property
    def n_variants(self) -> int:
        return len(self.frame)

    @property
    def qc(self) -> pd.DataFrame:
        return pd.DataFrame([("used", self.n_variants), *self._lost.items()], columns=["cause", "variants"])

    @property
    def long_range(self) -> pd.DataFrame:
        return pd.DataFrame(self._long_range, columns=["contig", "start", "end", "variants"])

    def write(self, path: files.AnyPath, *, shareable: bool = False, overwrite: bool = False) -> None:
        """Keep a copy of the panel, which :func:`read_ld_panel` opens.

        Notes
        -----
        On a local disk, only you can read a copy that holds individual-level data.

        A shareable copy holds no genotypes, and its people do not lie in the span of its LD. **It is not
        anonymous.** Someone who has a person's genotypes can still test whether they took part, from the LD or from
        the allele frequencies alone, and such tests gain power with more variants and fewer people. Share it only
        where that is acceptable.

        Parameters
        ----------
        path : :obj:`str`
            A folder, wherever Hail can write.
        shareable : :obj:`bool`
            Write only the variants, their allele frequencies, the LD of a sparse model of them, and people who are
            simulated from that model.
        overwrite : :obj:`bool`
            Replace a panel at `path`. It stays whole until the new one is.
        """
        if files.resolve(path) == self._stored[0].path.rsplit("/", 2)[0]:
            raise FileExistsError(f"this panel is read from {path}, so it cannot be written there: choose another path")
        reduce = shareable and SHARED_AS not in self.description
        copy = self
        if reduce:
            copy = replace(
                self, individual_level=False, description=self.description | {SHARED_AS: "sparse regressions"}
            )
        with writing(path, KIND, VERSION, overwrite, private=copy.individual_level) as folder:
            copies = [each.stored_in(folder, k) for k, each in enumerate(self._populations)]
            copy = replace(copy, _populations=copies)
            jobs = [(old, new.path) for old, new in zip(self._stored, copy._stored, strict=True)]
            list(map_tasks(copy_segment, jobs, label="Writing LD", shared=reduce))
            _record(copy, folder)

    def __repr__(self) -> str:
        holds = "individual-level data" if self.individual_level else "correlations only"
        lines = [f"LD panel: {self.n_variants:,} variants, {self.n_people:,} people, {self.genome}; holds {holds}"]
        lines += [f"  left out, {cause}: {count:,}" for cause, count in self._lost.items()]
        if len(self._populations) > 1:
            lines += [f"  {each.name}: {each.n_people:,} people" for each in self._populations]
        if n_pcs := self.description.get("ancestry_pcs"):
            lines.append(f"  ancestry components regressed out: {n_pcs}")
        for name in ("relatives_dropped", "people_without_covariates", "people_without_population"):
            if count := self.description.get(name):
                lines.append(f"  {name.replace('_', ' ')}: {count:,}")
        lines += [f"  long-range LD: {contig}:{start}-{end}" for contig, start, end, _ in self._long_range[:_SHOWN]]
        if len(self._long_range) > _SHOWN:
            lines.append(f"  long-range LD: {len(self._long_range) - _SHOWN:,} more regions")
        return "\n".join(lines)


def check_panel(ld: Any, method: str) -> None:
    if not isinstance(ld, LDPanel):
        raise ValueError(
            f"{method}: 'ld' must be an LDPanel, found {type(ld).__name__}: make one with ld_panel or import_ld_panel"
        )


def read_ld_panel(path: files.AnyPath) -> LDPanel:
    """Open a panel that :func:`ld_panel`, :func:`import_ld_panel` or :meth:`LDPanel.write` kept.

    Examples
    --------
    >>> ld = hst.read_ld_panel("panels/eur.ld")  # doctest: +SKIP

    Notes
    -----
    Only the variants are read now; the LD stays at `path`. A panel that is incomplete, damaged or of a later format
    version is refused.

    Parameters
    ----------
    path : :obj:`str`
        The panel's folder.

    Returns
    -------
    :class:`LDPanel`
    """
    folder = opening(path, KIND, VERSION)
    stored, frame = folder.metadata, folder.read_frame("variants")
    # Format 1 has one population, whose fields stand at the top.
    listed = stored.get("populations") or [{"name": EVERYONE, **stored}]
    arrays = folder.read_arrays("populations") if len(listed) > 1 else {"frequency": floats(frame, "frequency")[None]}
    populations = []
    for k, each in enumerate(listed):
        segments = [
            SegmentRef(i, contig, start, stop, folder.path_of(name))
            for i, (contig, start, stop, name) in enumerate(each["segments"])
        ]
        populations.append(Population(each["name"], each["n_people"], segments, **{n: a[k] for n, a in arrays.items()}))
    return LDPanel(
        frame,
        Genome.from_json(stored["genome"]),
        populations,
        stored["individual_level"],
        stored["description"],
        stored["cautions"],
        stored["lost"],
        [tuple(region) for region in stored["long_range"]],
        [SegmentRef(i, contig, start, stop, "") for i, (contig, start, stop) in enumerate(stored.get("regions", ()))],
    )


def create(
    path: files.AnyPath | None, overwrite: bool, fill: Callable[[Folder], LDPanel], method: str, *, private: bool = True
) -> LDPanel:
    """Store the panel whose segments `fill` writes, at `path` or until Python exits, and report on it."""
    path = files.temporary_folder() if path is None else path
    with writing(path, KIND, VERSION, overwrite, private=private) as folder:
        panel = fill(folder)
        _record(panel, folder)
    n_lost = sum(count for cause, count in panel._lost.items() if cause != NOT_CHOSEN)
    heavy_loss = n_lost > _HEAVY_LOSS * (n_lost + panel.n_variants)
    (warning if heavy_loss else info)(f"{method}: {panel!r}")
    for caution in panel.cautions:
        warning(f"{method}: {caution}")
    return panel


def _record(panel: LDPanel, folder: Folder) -> None:
    names = [ref.path.rsplit("/", 1)[1] for ref in panel._stored]
    if not set(names) <= set(files.list_folder(f"{folder.path}/{folder.data}")):
        raise ValueError(f"the executors do not share {folder.path} with the driver: use a path on HDFS or in a bucket")
    folder.write_frame("variants", panel.frame)
    if len(panel._populations) > 1:
        fields = ["frequency", *("own_row", "sign") * bool(panel._regions)]  # imported ones have their own variants
        arrays = {name: np.array([getattr(each, name) for each in panel._populations]) for name in fields}
        folder.write_arrays("populations", arrays)
    folder.metadata.update(
        written_by=__version__,
        genome=panel.genome.to_json(),
        individual_level=panel.individual_level,
        description=panel.description,
        cautions=panel.cautions,
        lost=panel._lost,
        long_range=panel._long_range,
        regions=[(ref.contig, ref.start, ref.stop) for ref in panel._regions],
        populations=[
            {"name": each.name, "n_people": each.n_people, "segments": list(map(_listed, each.segments))}
            for each in panel._populations
        ],
    )


def _listed(ref: SegmentRef) -> tuple[str, int, int, str]:
    return ref.contig, ref.start, ref.stop, ref.path.rsplit("/", 1)[1].removesuffix(".npz")
