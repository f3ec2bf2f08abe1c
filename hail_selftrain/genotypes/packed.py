"""Packed genotypes of a run of variants, and their fast standardisation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import inline, kernel
from ..compiler.simd import (
    LANES,
    aligned_empty,
    aligned_zeros,
    by_code,
    if_less,
    lane_sum,
    load,
    load_integers,
    splat,
    store,
)

DOSAGE_STEPS = 127  # codes per allele, so that whole calls are stored exactly
MISSING_DOSAGE = 255
# Calls use PLINK's two-bit codes with alt as allele 1, so the rows of a .bed file need no recoding: 3, 2 and 0.
MISSING_CALL = 1

_SHIFTS = np.arange(0, 8, 2, dtype=np.uint8)
CALLS_OF_BYTE = np.array([2, -1, 1, 0], np.int32)[np.arange(256)[:, None] >> _SHIFTS & 3]
# A variant that keeps less of its variance than this after the covariates holds only rounding error.
_LEAST_RESIDUAL = 1e-5
_LOW_BITS = np.uint64(0x5555555555555555)
_VALUES_AT_A_TIME = 1 << 22

Rows = np.ndarray | slice


class AlleleCounts(NamedTuple):
    """Per variant: people with a call, their alt alleles, and whether any two of them differ."""

    called: np.ndarray
    alt: np.ndarray
    varies: np.ndarray

    @property
    def frequency(self) -> np.ndarray:
        return self.alt / np.maximum(2 * self.called, 1)

    @property
    def minor(self) -> np.ndarray:
        return np.minimum(self.alt, 2 * self.called - self.alt)


@dataclass(frozen=True, eq=False)
class Genotypes:
    """Alt allele counts, variants by people: four calls or one dosage in each byte of `packed`."""

    packed: np.ndarray
    n_people: int
    dosages: bool = False

    def __post_init__(self) -> None:
        width = self.n_people if self.dosages else -(-self.n_people // 4)
        if self.packed.dtype != np.uint8 or self.packed.shape[1:] != (width,):
            raise ValueError(f"genotypes of {self.n_people} people need {width} bytes a row, found {self.packed.shape}")

    @classmethod
    def from_calls(cls, calls: np.ndarray) -> Genotypes:
        """Pack counts of 0, 1 or 2, with a negative number for a missing call."""
        calls = np.ascontiguousarray(calls, np.int8)
        padded = np.pad(calls, ((0, 0), (0, -calls.shape[1] % 4)), constant_values=2) if calls.shape[1] % 4 else calls
        return cls(_pack_calls(padded.view("<u4")), calls.shape[1])

    @classmethod
    def from_dosages(cls, dosages: np.ndarray) -> Genotypes:
        """Pack dosages from 0 to 2, with NaN for a missing one."""
        codes = np.where(np.isnan(dosages), MISSING_DOSAGE, np.rint(dosages * DOSAGE_STEPS))
        return cls(codes.astype(np.uint8), dosages.shape[1], dosages=True)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Genotypes:
        return cls(arrays["packed"], int(arrays["n_people"]), bool(arrays["dosages"]))

    @classmethod
    def concatenate(cls, runs: Sequence[Genotypes]) -> Genotypes:
        return replace(runs[0], packed=np.concatenate([run.packed for run in runs]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"packed": self.packed, "n_people": np.array(self.n_people), "dosages": np.array(self.dosages)}

    @property
    def n_variants(self) -> int:
        return len(self.packed)

    def take(self, rows: Rows) -> Genotypes:
        return replace(self, packed=self.packed[rows])

    def take_people(self, people: np.ndarray) -> Genotypes:
        """The same variants in the people at these indices."""
        if self.dosages:
            return Genotypes(np.take(self.packed, people, axis=1), len(people), dosages=True)
        return Genotypes(_take_calls(np.ascontiguousarray(self.packed), people.astype(np.int64)), len(people))

    def swap_alleles(self) -> Genotypes:
        """The same calls, counting the other allele."""
        swapped = Genotypes.from_calls(np.where(CALLS_OF_BYTE < 0, -1, 2 - CALLS_OF_BYTE)).packed[:, 0]
        return replace(self, packed=swapped[self.packed])

    def allele_counts(self) -> AlleleCounts:
        called, total, squares = _sums(np.ascontiguousarray(self.packed), self.n_people, self.dosages).T
        steps = DOSAGE_STEPS if self.dosages else 1
        return AlleleCounts(called, total / steps, squares * called > total * total)

    def centred_squares(self) -> np.ndarray:
        """Each variant's Σ (x − mean)² over the people who are called."""
        called, total, squares = _sums(np.ascontiguousarray(self.packed), self.n_people, self.dosages).T
        return (squares * called - total * total) / np.maximum(called, 1) / (DOSAGE_STEPS if self.dosages else 1) ** 2

    def alleles(self) -> np.ndarray:
        """Variants by people, with NaN for what is missing."""
        if self.dosages:
            return np.where(self.packed == MISSING_DOSAGE, np.nan, self.packed / DOSAGE_STEPS)
        calls = CALLS_OF_BYTE[self.packed].reshape(self.n_variants, -1)[:, : self.n_people]
        return np.where(calls < 0, np.nan, calls)

    def loadings(self, basis: np.ndarray) -> np.ndarray:
        """`standardised()` times `basis`, of which only a few rows are held at a time."""
        products = np.zeros((self.n_variants, basis.shape[1]), np.float32)
        step = max(1, _VALUES_AT_A_TIME // self.n_people)
        for start in range(0, self.n_variants if basis.size else 0, step):
            products[start : start + step] = self.standardised(slice(start, start + step)) @ basis
        return products

    def standardised(self, rows: Rows | None = None, basis: np.ndarray | None = None) -> np.ndarray:
        """Float32 rows, mean-imputed and centred, with sum of squares `n_people` (all zero if constant).

        `basis` (people by covariates, orthonormal and orthogonal to the constant) is projected out before scaling.
        """
        return self.padded(rows, basis)[:, : self.n_people]

    def padded(self, rows: Rows | None = None, basis: np.ndarray | None = None) -> np.ndarray:
        """`standardised`, with zeros that make each row whole vectors."""
        packed = np.ascontiguousarray(self.packed if rows is None else self.packed[rows])
        count = 0 if basis is None else basis.shape[1]
        directions = aligned_zeros(count + count % 2, self.n_people + -self.n_people % LANES)
        directions[:count, : self.n_people] = 0 if basis is None else basis.T
        values = aligned_empty(len(packed), directions.shape[1])
        _standardise(packed, self.n_people, self.dosages, directions, values)
        return values


@inline
def _count_dosages(row: np.ndarray) -> tuple[int, int, int]:
    missing = total = squares = 0
    for j in range(len(row)):
        code: Any = np.int64(row[j])
        missing += code == MISSING_DOSAGE
        total += code
        squares += code * code
    return len(row) - missing, total - missing * MISSING_DOSAGE, squares - missing * MISSING_DOSAGE**2


@inline
def count_bits(x: np.uint64) -> np.int64:
    """LLVM knows this for a count of bits, and uses the processor's."""
    x = x - ((x >> np.uint64(1)) & np.uint64(0x5555555555555555))
    x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((x * np.uint64(0x0101010101010101)) >> np.uint64(56))


@inline
def _last_word(row: np.ndarray, whole: int) -> np.uint64:
    """The bytes that are left after this many whole words."""
    word = np.uint64(0)
    for j in range(8 * whole, min(len(row), 8 * whole + 8)):
        word |= np.uint64(row[np.uint64(j)]) << np.uint64(8 * (j & 7))
    return word


@inline
def _count_word(word: np.uint64) -> tuple[Any, Any, Any]:
    """Missing calls, carriers, and carriers of two."""
    low, high = word & _LOW_BITS, word >> np.uint64(1) & _LOW_BITS
    return count_bits(low & ~high), count_bits(low ^ _LOW_BITS), count_bits((low | high) ^ _LOW_BITS)


@inline
def count_calls(row: np.ndarray, n_people: int) -> tuple[int, int, int]:
    """The count, sum and sum of squares of packed calls, 32 at a time."""
    words, padding = row[: n_people // 32 * 8].view(np.uint64), ~np.uint64(0) << np.uint64(n_people % 32 * 2)
    missing, carriers, twos = _count_word(_last_word(row, len(words)) | padding)
    for j in range(len(words)):
        a, b, c = _count_word(words[j])
        missing, carriers, twos = missing + a, carriers + b, twos + c
    return n_people - missing, carriers + twos, carriers + 3 * twos


@kernel
def _sums(packed: np.ndarray, n_people: int, dosages: bool) -> np.ndarray:
    sums = np.empty((len(packed), 3), np.int64)
    for i in range(len(packed)):
        found = _count_dosages(packed[i]) if dosages else count_calls(packed[i], n_people)
        sums[i, 0], sums[i, 1], sums[i, 2] = found
    return sums


@kernel
def _standardise(packed: np.ndarray, n_people: int, dosages: bool, directions: np.ndarray, values: np.ndarray) -> None:
    width, zero = values.shape[1], splat(0.0)
    codes, calls = np.full(width, -1, np.int16), np.zeros(width // 4, np.uint8)
    words, spare = calls.view(np.uint32), np.uint32(0xFFFFFFFF << 2 * (n_people + LANES - width) & 0xFFFFFFFF)
    for i in range(len(packed)):
        called, total, squares = _count_dosages(packed[i]) if dosages else count_calls(packed[i], n_people)
        row, mean = i * width, total / max(called, 1)
        left = whole = squares - total * mean
        if dosages:
            for j in range(n_people):
                codes[j] = -1 if packed[i, j] == MISSING_DOSAGE else np.int16(packed[i, j])
            for c in range(0, width, LANES):
                store(values, row + c, if_less(load_integers(codes, c), 0.0, 0.0, load_integers(codes, c) - mean))
        else:
            for j in range(packed.shape[1]):
                calls[j] = packed[i, j]
            words[-1] = words[-1] & ~spare | spare & _LOW_BITS  # the padding is missing
            two, one, none = splat(2 - mean), splat(1 - mean), splat(-mean)
            for j in range(len(words)):
                store(values, row + j * LANES, by_code(words[j], two, zero, one, none))
        for own in range(0, directions.size, 2 * width):
            left = _remove(values, row, directions, own)
        # Whole numbers that differ at all have squares of ½ or more.
        scale = splat(np.sqrt(n_people / left) if whole > 0.25 and left > _LEAST_RESIDUAL * whole else 0.0)
        for c in range(row, row + width, LANES):
            store(values, c, load(values, c) * scale)


@inline
def _remove(values: np.ndarray, row: int, directions: np.ndarray, own: int) -> float:
    """Project two directions out of a row, and return its sum of squares."""
    width = directions.shape[1]
    first = second = squares = splat(0.0)
    for c in range(0, width, LANES):
        x = load(values, row + c)
        first, second = first + x * load(directions, own + c), second + x * load(directions, own + width + c)
    first, second = splat(lane_sum(first)), splat(lane_sum(second))
    for c in range(0, width, LANES):
        x = load(values, row + c) - first * load(directions, own + c) - second * load(directions, own + width + c)
        store(values, row + c, x)
        squares += x * x
    return lane_sum(squares)


@kernel
def _pack_calls(fours: np.ndarray) -> np.ndarray:
    """Each word holds four calls, whose codes are found side by side from their lowest two bits and their sign."""
    packed = np.empty(fours.shape, np.uint8)
    for i in range(len(fours)):
        for j in range(fours.shape[1]):
            word, ones = fours[i, j], np.uint32(0x01010101)
            missing, two, one = word >> 7 & ones, word >> 1 & ones, word & ones
            codes = (ones ^ (two | missing)) << 1 | (ones ^ (two | one)) | missing
            packed[i, j] = codes | codes >> 6 | codes >> 12 | codes >> 18
    return packed


@kernel
def _take_calls(packed: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Each run of neighbours in a word of 32 people is moved as one, in `LANES` variants at a time."""
    runs, count = np.zeros((len(people), 4), np.uint64), 0
    for j, person in enumerate(people):
        count += j % 32 == 0 or person % 32 == 0 or person != people[j - 1] + 1
        runs[count - 1, 0], runs[count - 1, 1], runs[count - 1, 2] = person // 32, j // 32, (j - person) % 32 * 2
        runs[count - 1, 3] |= np.uint64(3) << np.uint64(j % 32 * 2)
    taken = np.empty((len(packed), (len(people) + 3) // 4), np.uint8)
    n_old, n_new = packed.shape[1] // 8, taken.shape[1] // 8
    low, high = (people.min() // 32, min(people.max() // 32 + 1, n_old)) if len(people) else (0, 0)
    old, new = np.zeros((n_old + 1, LANES), np.uint64), np.empty((n_new + 1, LANES), np.uint64)
    for top in range(0, len(packed), LANES):
        for i in range(min(LANES, len(packed) - top)):
            for j, word in enumerate(packed[top + i, 8 * low : 8 * high].view(np.uint64)):
                old[low + j, i] = word
            old[n_old, i] = _last_word(packed[top + i], n_old)
        new[:] = 0
        for k in range(count):
            source, target, turn, mask = runs[k, 0], runs[k, 1], runs[k, 2], runs[k, 3]
            for i in range(LANES):
                new[target, i] |= (old[source, i] << turn | old[source, i] >> (-turn & np.uint64(63))) & mask
        for i in range(min(LANES, len(packed) - top)):
            words = taken[top + i, : 8 * n_new].view(np.uint64)
            for j in range(n_new):
                words[j] = new[j, i]
            for j in range(8 * n_new, taken.shape[1]):
                taken[top + i, j] = new[n_new, i] >> np.uint64(8 * (j & 7))
    return taken
