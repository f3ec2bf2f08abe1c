"""Σ xᵢxⱼ over many people, between runs of variants whose genotypes stay packed. Missing ones count their mean."""

from abc import ABC, abstractmethod

import numpy as np

from ..compiler.cache_lines import ENTRIES, LINE_BYTES, TABLES, look_up, tabulate
from ..compiler.jit import inline, kernel
from ..compiler.simd import aligned_zeros
from ..genotypes.packed import DOSAGE_STEPS, MISSING_DOSAGE, Genotypes

RUN = 256  # variants

_BATCH_BYTES = 4088  # of calls: 16 bits hold the sums of these 16,352 people
_BATCH_PEOPLE = 2048  # of dosages
_ALLELES, _IS_MISSING = np.array([2, 0, 1, 0], np.uint8), np.array([0, 1, 0, 0], np.uint8)  # by PLINK's code


class Runs(ABC):
    """A number of slots, each of which holds up to `RUN` variants."""

    def __init__(self, n_slots: int, n_people: int) -> None:
        self.n_people, self.mean = n_people, np.zeros((n_slots, RUN))

    @abstractmethod
    def hold(self, slot: int, genotypes: Genotypes) -> None: ...

    @abstractmethod
    def centred_products(self, slots: np.ndarray) -> np.ndarray:
        """Σ (xᵢ − mean)(xⱼ − mean) for i in the first of these slots, and j in each: [RUN x slots·RUN]."""


class DosageRuns(Runs):
    """A matrix product for each batch of people."""

    def __init__(self, n_slots: int, n_people: int) -> None:
        super().__init__(n_slots, n_people)
        self._codes = np.zeros((n_slots, RUN, n_people), np.uint8)

    def hold(self, slot: int, genotypes: Genotypes) -> None:
        self._codes[slot, : genotypes.n_variants] = genotypes.packed
        self.mean[slot, : genotypes.n_variants] = 2 * DOSAGE_STEPS * genotypes.allele_counts().frequency

    def centred_products(self, slots: np.ndarray) -> np.ndarray:
        total = np.zeros((len(slots) * RUN, RUN))
        for first in range(0, self.n_people, _BATCH_PEOPLE):
            values = np.empty((len(total), min(_BATCH_PEOPLE, self.n_people - first)), np.float32)
            _centre(self._codes, self.mean, slots, first, values)
            total += values @ values[:RUN].T
        return total.T / DOSAGE_STEPS**2


class CallRuns(Runs):
    """Exact sums by table look-up: a byte of four people's calls finds their products with 64 other variants.

    With c the calls (0 if missing) and m = 1 where one is missing, x = c + mean·m. So there are up to four such sums.
    """

    def __init__(self, n_slots: int, n_people: int) -> None:
        super().__init__(n_slots, n_people)
        self._bytes = np.full((n_slots, -(-n_people // (4 * TABLES)) * TABLES, RUN), 0xFF, np.uint8)
        self._has_missing = np.zeros(n_slots, bool)

    def hold(self, slot: int, genotypes: Genotypes) -> None:
        counts, (size, width) = genotypes.allele_counts(), genotypes.packed.shape
        self._bytes[slot, :width, :size] = genotypes.packed.T
        self._bytes[slot, width - 1] |= np.uint8(0xFF << 2 * (self.n_people % 4 or 4) & 0xFF)  # padding has no alleles
        self.mean[slot, :size], self._has_missing[slot] = 2 * counts.frequency, (counts.called < self.n_people).any()

    def centred_products(self, slots: np.ndarray) -> np.ndarray:
        own, others = self.mean[slots[0], :, None], self.mean[slots].reshape(-1)
        total = -self.n_people * own * others
        rows = [(_ALLELES, 1), (_IS_MISSING, own)][: 1 + int(self._has_missing[slots[0]])]
        columns = [(_ALLELES, 1), (_IS_MISSING, others)][: 1 + int(self._has_missing[slots].any())]
        for row_values, row_factor in rows:
            for column_values, column_factor in columns:
                total += self._products(slots, row_values, column_values) * row_factor * column_factor
        return total

    def _products(self, slots: np.ndarray, row_values: np.ndarray, column_values: np.ndarray) -> np.ndarray:
        total = np.zeros((RUN // LINE_BYTES, len(slots) * RUN * LINE_BYTES), np.uint32)
        sums = aligned_zeros(total.shape[1], dtype=np.uint16)
        tables = aligned_zeros(TABLES * ENTRIES * LINE_BYTES, dtype=np.uint8)
        for first in range(0, self._bytes.shape[1], _BATCH_BYTES):
            stop = min(first + _BATCH_BYTES, self._bytes.shape[1])
            for part, own in enumerate(total):
                sums[:] = 0
                _multiply(self._bytes, slots, part * LINE_BYTES, first, stop, row_values, column_values, tables, sums)
                own += sums
        return total.reshape(len(total), -1, LINE_BYTES).transpose(0, 2, 1).reshape(RUN, -1)


@kernel
def _centre(codes: np.ndarray, mean: np.ndarray, slots: np.ndarray, first: int, values: np.ndarray) -> None:
    for i in range(len(values)):
        row, centre, target = (
            codes[slots[i // RUN], i % RUN, first:],
            np.float32(mean[slots[i // RUN], i % RUN]),
            values[i],
        )
        for j in range(len(target)):
            target[j] = np.float32(row[j]) - centre if row[j] != MISSING_DOSAGE else np.float32(0)


@inline
def _worth(flat: np.ndarray, at: int, row_values: np.ndarray, column_values: np.ndarray, worth: np.ndarray) -> None:
    """For `tabulate`: the values of four people in the line of bytes from `at`, times that of each code."""
    two, missing, one = row_values[0], row_values[1], row_values[2]
    for entry in range(16):
        shift, times = np.uint8(entry // 4 * 2), column_values[entry % 4]
        a, b, c = np.uint8(two * times), np.uint8(missing * times), np.uint8(one * times)
        mask, low, high = np.uint8(3 << shift), np.uint8(1 << shift), np.uint8(2 << shift)
        for i in range(LINE_BYTES):
            own = np.uint8(flat[np.uint64(at + i)] & mask)
            value = (a if own == 0 else np.uint8(0)) | (b if own == low else np.uint8(0))
            worth[np.uint64(entry * LINE_BYTES + i)] = value | (c if own == high else np.uint8(0))


@kernel
def _multiply(
    held: np.ndarray,
    slots: np.ndarray,
    top: int,
    first: int,
    stop: int,
    row_values: np.ndarray,
    column_values: np.ndarray,
    tables: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums[j, i] += the products of row top + i of the first slot with column j, over the bytes from first to stop."""
    flat, worth = held.reshape(-1), np.empty(48 * LINE_BYTES, np.uint8)
    for byte in range(first, stop, TABLES):
        for table in range(TABLES):
            _worth(flat, (slots[0] * held.shape[1] + byte + table) * RUN + top, row_values, column_values, worth)
            tabulate(worth, tables, table)
        for number, slot in enumerate(slots):
            start = (slot * held.shape[1] + byte) * RUN
            for j in range(RUN):
                look_up(sums, (number * RUN + j) * LINE_BYTES, tables, flat, start + j, RUN)
