"""Close relatives among any number of people of any ancestries. This runs in tasks, without Hail.

The kinship of two people with genotypes g and shares h of heterozygous calls is that of KING-robust (Manichaikul et al.
2010), which needs no allele frequencies:

    φ = ½ − mean (g₁ − g₂)² / (4·min(h₁, h₂))

Every pair is compared on bits, 1,024 variants at a time, and is given up once it is clearly under the threshold.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..compiler.jit import kernel
from ..engine.mapping import map_tasks
from ..genotypes.on_disk import GenotypeRows
from ..genotypes.packed import count_bits
from .dosages import dosage_blocks

SECOND_DEGREE, FIRST_DEGREE = 2**-3.5, 2**-2.5  # the least kinship of each
_BLOCK_WORDS = 16
_GIVE_UP = 1.5  # over the root of the variants compared: about two standard errors of φ
_CHANCE_RELATIVES = 0.01  # for each person
_NOISE_PEOPLE = 400
_MOST_RELATIVES = 32  # kept for each person, among those who come earlier
_TASK_PEOPLE = 256


class Relatives(NamedTuple):
    """The `pairs` of people whose kinship is over `threshold`, closest first."""

    pairs: np.ndarray
    threshold: float


class _Bits(NamedTuple):
    """`planes` is blocks × people × (g ≥ 1, g = 2, called) × words."""

    planes: np.ndarray
    heterozygosity: np.ndarray


def find_relatives(markers: GenotypeRows) -> Relatives:
    """Pairs of the second degree or closer, or as close as these common variants, in genome order, can show."""
    n_people = markers.n_people
    if len(markers) < 2:
        return Relatives(np.empty((0, 2), int), np.inf)
    threshold = max(SECOND_DEGREE, float(-ndtri(_CHANCE_RELATIVES / n_people) * _noise(markers)))
    tasks = [(start, min(start + _TASK_PEOPLE, n_people)) for start in range(0, n_people, _TASK_PEOPLE)]
    found = map_tasks(_search, tasks, label="Finding relatives", shared=(_as_bits(markers), threshold), on_driver=True)
    pairs, kinship = map(np.concatenate, zip(*found, strict=True))
    return Relatives(pairs[np.argsort(-kinship, kind="stable")], threshold)


def _noise(markers: GenotypeRows) -> float:
    """The standard error of φ, from the difference between the genome's two halves."""
    few = markers.take_people(np.arange(0, markers.n_people, -(-markers.n_people // _NOISE_PEOPLE)))
    halves = [_as_bits(few.take(rows)) for rows in np.array_split(np.arange(len(few)), 2)]
    first, second = (_closest(*half, 0, few.n_people, -1e9, few.n_people)[1] for half in halves)
    known = (first > -1) & (second > -1)
    return float(np.std(first[known] - second[known]) / 2) if known.any() else np.inf


def _as_bits(markers: GenotypeRows) -> _Bits:
    """Each block takes its variants from the whole genome."""
    n_blocks, n_people = -(-len(markers) // (64 * _BLOCK_WORDS)), markers.n_people
    planes = np.zeros((n_blocks, n_people, 3, _BLOCK_WORDS), np.uint64)
    heterozygous, called = np.zeros((2, n_people))
    for block in range(n_blocks):
        first = 0
        for dosages in dosage_blocks(markers.take(slice(block, None, n_blocks))):
            _set_bits(dosages, first, planes[block])
            first += len(dosages)
            heterozygous += ((dosages >= 0.5) & (dosages < 1.5)).sum(axis=0)
            called += (dosages >= 0).sum(axis=0)
    return _Bits(planes, heterozygous / np.maximum(called, 1))


def _search(people: tuple[int, int], shared: tuple[_Bits, float]) -> tuple[np.ndarray, np.ndarray]:
    bits, threshold = shared
    others, kinship = _closest(*bits, *people, threshold, _MOST_RELATIVES)
    found = others >= 0
    return np.column_stack([people[0] + np.nonzero(found)[0], others[found]]), kinship[found]


@kernel
def _set_bits(dosages: np.ndarray, first: int, planes: np.ndarray) -> None:
    for person in range(dosages.shape[1]):
        for row in range(len(dosages)):
            dosage, word, place = dosages[row, person], (first + row) // 64, np.uint64((first + row) % 64)
            planes[person, 0, word] |= np.uint64(dosage >= 0.5) << place
            planes[person, 1, word] |= np.uint64(dosage >= 1.5) << place
            planes[person, 2, word] |= np.uint64(dosage >= 0) << place


@kernel
def _closest(
    planes: np.ndarray, heterozygosity: np.ndarray, start: int, stop: int, threshold: float, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each person from `start` to `stop`, the `most` closest earlier people, or -1, and their kinship."""
    others, kinships = np.full((stop - start, most), -1), np.full((stop - start, most), -2e9)
    n_kept = np.zeros(stop - start, np.int64)
    for j in range(stop):
        for i in range(max(start, j + 1), stop):
            squares, shared, kinship = 0, 0, 0.0
            scale = 4 * min(heterozygosity[i], heterozygosity[j])
            for block in range(len(planes)):
                for word in range(_BLOCK_WORDS):
                    called = planes[block, i, 2, word] & planes[block, j, 2, word]
                    low = (planes[block, i, 0, word] ^ planes[block, j, 0, word]) & called
                    high = (planes[block, i, 1, word] ^ planes[block, j, 1, word]) & called
                    squares += count_bits(low | high) + 3 * count_bits(low & high)
                    shared += count_bits(called)
                kinship = 0.5 - squares / (scale * shared) if scale * shared > 0 else -1.0
                if kinship < threshold and (threshold - kinship) ** 2 * shared > _GIVE_UP**2:
                    break
            if kinship > threshold:
                row = i - start
                slot = n_kept[row] if n_kept[row] < most else np.argmin(kinships[row])
                n_kept[row] += 1
                if kinship > kinships[row, slot]:
                    others[row, slot], kinships[row, slot] = j, kinship
    return others, kinships
