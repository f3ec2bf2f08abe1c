"""Reference genomes and contig names, described without Hail."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

_HUMAN_BUILDS = ("GRCh37", "GRCh38")
_HUMAN_NUMBERS = {"23": "X", "24": "Y", "25": "X", "26": "MT"}  # PLINK's codes; 25 is the pseudo-autosomal part of X
_SYNONYMS = {"M": "MT", "XY": "X", "PAR1": "X", "PAR2": "X"}
# The lengths of chromosomes 1 to 22, X, Y and MT, from the Genome Reference Consortium.
_HUMAN_LENGTHS = {
    "GRCh37": """249250621 243199373 198022430 191154276 180915260 171115067 159138663 146364022 141213431 135534747
        135006516 133851895 115169878 107349540 102531392 90354753 81195210 78077248 59128983 63025520 48129895 51304566
        155270560 59373566 16569""",
    "GRCh38": """248956422 242193529 198295559 190214555 181538259 170805979 159345973 145138636 138394717 133797422
        135086622 133275309 114364328 107043718 101991189 90338345 83257441 80373285 58617616 64444167 46709983 50818468
        156040895 57227415 16569""",
}


@dataclass(frozen=True)
class Genome:
    """A reference genome: one that Hail ships (a name alone), a custom one (with its contigs), or none (no name)."""

    name: str | None
    contigs: tuple[str, ...] = ()
    lengths: tuple[int, ...] = ()
    x_contigs: tuple[str, ...] = ()
    y_contigs: tuple[str, ...] = ()
    mt_contigs: tuple[str, ...] = ()
    par: tuple[tuple[str, int, int], ...] = ()

    @property
    def is_human(self) -> bool:
        return self.name in _HUMAN_BUILDS

    @property
    def chromosomes(self) -> dict[str, int]:
        """The lengths of a human build's first contigs, as Hail names them. Other genomes give none."""
        names = [*map(str, range(1, 23)), "X", "Y", "MT"]
        names = [f"chr{name}".removesuffix("T") for name in names] if self.name == "GRCh38" else names
        return dict(zip(names, map(int, _HUMAN_LENGTHS.get(str(self.name), "").split()), strict=False))

    def plain_contig(self, contig: str) -> str:
        """One spelling for all names of a contig: `chr01` and `chrom_1` are `1`, and in humans `23` is `X`."""
        plain = re.sub(r"^CHR(OM(OSOME)?)?[_ ]?", "", contig.strip().upper())
        if re.fullmatch(r"0\d+|\d+\.0*|\d(\.\d+)?E\+?0?\d", plain):  # as a spreadsheet may write a number
            plain = f"{float(plain):.10g}"
        plain = _SYNONYMS.get(plain, plain)
        return _HUMAN_NUMBERS.get(plain, plain) if self.is_human else plain

    def find_contigs(self, names: Iterable[str], among: Iterable[str]) -> list[int]:
        """Where each name stands in `among`, however either is spelt; -1 if it is not there."""
        exact = {name: i for i, name in enumerate(among)}
        plain = {self.plain_contig(name): i for name, i in reversed(exact.items())}
        return [exact.get(name, plain.get(self.plain_contig(name), -1)) for name in names]

    def is_x(self, contig: str) -> bool:
        return contig in self.x_contigs or self.plain_contig(contig) == "X"

    def conflicts_with(self, other: "Genome") -> bool:
        """Whether positions in the two are known to mean different things."""
        return None not in (self.name, other.name) and self.name != other.name

    def to_json(self) -> dict[str, Any]:
        return {field: value for field, value in asdict(self).items() if value != ()}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Genome":
        lists = {field: tuple(values) for field, values in content.items() if field not in ("name", "par")}
        return cls(content["name"], par=tuple(tuple(region) for region in content.get("par", ())), **lists)

    def __str__(self) -> str:
        return self.name or "no reference genome"
