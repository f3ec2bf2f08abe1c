"""How a contig's LD is to be held: the coordinate of the taper, its long-range regions and its segments."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..calibration import LONGEST_TAPER, TAPER_LENGTH, TAPER_PEOPLE, TAPER_POWER
from ..compiler.jit import kernel
from .band import Correlations
from .decay import GROUP, SCAN_MARKERS, fit_steps, scan_markers
from .rounded import RoundedPeople

SEGMENT_VARIANTS = 8192
MANY_PEOPLE = 8000  # a population of more has its LD accumulated, and a longer taper
MAX_REACH = 4096  # variants on either side that the band holds, outside long-range regions
MAX_LONG_RANGE = 12_000  # variants of a long-range region that are held densely

_MIN_REACH = 64
_LONGEST_STEP = 50  # in ρ; past it r² is near chance, and a hotspot's estimated strength is mostly noise
_COMMON = 0.1  # r² says little about distance between rarer variants
_SCANNED_PEOPLE = 1000
_LONG_RANGE_DISTANCE = 0.15  # r² is some 0.01 this far apart, and the taper would take a tenth of any that is strong
_LONG_RANGE_LENGTH = 0.05  # what such a region is shrunk to, where the taper keeps over 98%
_STRETCH = 0.6


@dataclass(frozen=True)
class Layout:
    """LD is fitted out to distance 1 on `coordinate`. `cuts` bound the segments, and `long_range` lists row ranges."""

    coordinate: np.ndarray
    cuts: np.ndarray
    long_range: list[tuple[int, int]]


def taper_length(n_people: int) -> float:
    """The taper's length in ρ = 4Nc. A larger panel tells weaker LD from chance, so it is trusted further out."""
    return short_taper_length(n_people) * float(np.clip((n_people / MANY_PEOPLE) ** TAPER_POWER, 1, LONGEST_TAPER))


def short_taper_length(n_people: int) -> float:
    """That of up to `MANY_PEOPLE`, and of LD that comes in blocks."""
    return TAPER_LENGTH * (min(n_people, TAPER_PEOPLE) / 500) ** TAPER_POWER


def spread_over(count: int, most: int) -> np.ndarray:
    """Evenly spaced numbers below `count`."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(int))


def plan_contig(
    read: Callable[[np.ndarray], np.ndarray],
    n_variants: int,
    n_people: int,
    *,
    frequency: np.ndarray | None = None,
    cm: np.ndarray | None = None,
    block_ids: np.ndarray | None = None,
    length: float | None = None,
) -> Layout:
    """Lay out one contig from `read`, which gives the standardised genotypes at ascending rows.

    With `cm`, distances keep its proportions, and only their scale is read from LD. No LD is kept between variants
    whose `block_ids` differ. The taper's `length` is by default the one that suits these people.
    """
    people = spread_over(n_people, _SCANNED_PEOPLE)

    def scanned(rows: np.ndarray) -> np.ndarray:
        return read(rows) if len(people) == n_people else read(rows)[:, people]

    def unit_rows(rows: np.ndarray) -> np.ndarray:
        values = (values := scanned(rows)) - values.mean(axis=1, keepdims=True)
        return values / np.maximum(np.sqrt(np.einsum("ij,ij->i", values, values)), 1e-6)[:, None]

    common, length = _common_rows(n_variants, frequency), length or taper_length(n_people)
    markers = common[:: _marker_stride(unit_rows, common, len(people))]
    steps, long_range = _steps(_sliding(scanned, markers), markers, n_variants, len(people), length, cm)
    if block_ids is not None:
        steps[block_ids[1:] != block_ids[:-1]] = 1
    coordinate = np.concatenate([[0], np.cumsum(steps)])
    return Layout(coordinate, _cuts(coordinate, long_range), long_range)


def shared_regions(layouts: list[Layout], sizes: list[int]) -> list[Layout]:
    """Populations' layouts of one contig, with the same segments, and with each large one's long-range regions in all.

    An admixed group has long-range LD anywhere, which would widen every band. So a smaller population's regions are
    only kept from being cut, and a mixture takes them up in proportion to its share. The smallest have no say.
    """
    if len(layouts) == 1:
        return layouts
    imposed, regions = (_regions_of_large(layouts, sizes, share) for share in (1 / 4, 1 / 8))
    coordinates = []
    for layout in layouts:
        steps = np.diff(layout.coordinate)
        edges = steps > 0.999
        _shrink(steps, imposed)
        coordinates.append(np.append(0, np.cumsum(np.where(edges, 1, steps))))
    cuts = _cuts(np.average(coordinates, axis=0, weights=sizes), regions)
    return [Layout(coordinate, cuts, regions) for coordinate in coordinates]


def _regions_of_large(layouts: list[Layout], sizes: list[int], share: float) -> list[tuple[int, int]]:
    """Of the largest population, and of any with this share of the people."""
    large = [each for each, size in zip(layouts, sizes, strict=True) if size >= min(max(sizes), share * sum(sizes))]
    regions: list[tuple[int, int]] = []
    for start, stop in sorted(region for layout in large for region in layout.long_range):
        if regions and start < regions[-1][1]:
            start, stop = regions[-1][0], max(regions.pop()[1], stop)
        regions.append((start, stop))
    return regions


def block_coordinate(correlations: np.ndarray, n_people: int, frequency: np.ndarray | None = None) -> np.ndarray:
    """The taper's coordinate within one dense block of LD."""
    markers = _common_rows(len(correlations), frequency)
    markers = markers[:: 1 + len(markers) // SCAN_MARKERS]
    among = correlations[np.ix_(markers, markers)]
    steps, _ = _steps(
        lambda a, b: among[a, b], markers, len(correlations), n_people, short_taper_length(n_people), None
    )
    return np.concatenate([[0], np.cumsum(steps)])


def stretch_bounds(coordinate: np.ndarray) -> np.ndarray:
    """Bounds of stretches so long that only neighbouring ones are in LD worth counting."""
    place = np.concatenate([[0], np.cumsum(np.minimum(np.diff(coordinate), _STRETCH / 2))])
    count = max(1, round(place[-1] / _STRETCH))
    inner = np.searchsorted(place, place[-1] * np.arange(1, count) / count)
    return np.unique(np.concatenate([[0], inner, [len(coordinate)]]))


def block_bounds(coordinate: np.ndarray, length: float) -> list[int]:
    """Bounds of disjoint blocks, each shorter than `length`, placed where the least LD crosses."""
    crossing, bounds = _crossing(coordinate), [0]
    while bounds[-1] < len(coordinate):
        low, high = np.searchsorted(coordinate, coordinate[bounds[-1]] + np.array([length / 2, length]))
        bounds.append(int(high - np.argmin(crossing[low : high + 1][::-1])))
    return bounds


def halved_blocks(coordinate: np.ndarray) -> np.ndarray:
    """Rows of (start, cut, stop) for the blocks that share no LD, cut near the middle where the least LD crosses."""
    crossing = _crossing(coordinate)
    bounds = [0, *(1 + np.flatnonzero(np.diff(coordinate) >= 1)), len(coordinate)]
    middles = [(a, a + (b - a) // 5, b - (b - a) // 5, b) for a, b in pairwise(bounds)]
    return np.array([(a, low + np.argmin(crossing[low:high]), b) for a, low, high, b in middles])


def _common_rows(n_variants: int, frequency: np.ndarray | None) -> np.ndarray:
    if frequency is None or np.isnan(frequency).any():
        return np.arange(n_variants)
    minor = np.minimum(frequency, 1 - frequency)
    return np.flatnonzero(minor >= min(_COMMON, np.quantile(minor, 0.9)))


def _marker_stride(unit_rows: Callable[[np.ndarray], np.ndarray], common: np.ndarray, n_people: int) -> int:
    """Thin dense data until some 16 markers span the decay of r² to 0.02, so that the scan suits any density."""
    if len(common) < 2 * SCAN_MARKERS:
        return 1
    lags = np.unique(np.geomspace(16, min(len(common) // 4, MAX_REACH // 4), 12).astype(int))
    anchors = np.linspace(0, len(common) - lags[-1] - 1, 256).astype(int)
    wanted, where = np.unique(anchors[:, None] + np.append(0, lags), return_inverse=True)
    values = np.concatenate([unit_rows(run) for run in np.array_split(common[wanted], 4)])[where.reshape(256, -1)]
    excess = (np.einsum("an,aln->al", values[:, 0], values[:, 1:]) ** 2).mean(axis=0) - 1 / n_people
    return max(1, int(lags[max(int(np.count_nonzero(excess > 0.02)) - 1, 0)]) // 16)


def _sliding(read: Callable[[np.ndarray], np.ndarray], markers: np.ndarray) -> Correlations:
    """Correlations for a scan from left to right, which holds only a few windows of genotypes at a time."""
    start = stop = 0
    held: Correlations

    def correlations(rows: slice, columns: slice) -> np.ndarray:
        nonlocal start, stop, held
        if columns.stop > stop:
            start, stop = rows.start, rows.start + 4 * SCAN_MARKERS
            held = RoundedPeople.of(read(markers[start:stop]))
        return held(*(slice(each.start - start, each.stop - start) for each in (rows, columns)))

    return correlations


def _steps(
    correlations: Correlations,
    markers: np.ndarray,
    n_variants: int,
    n_scanned: int,
    length: float,
    cm: np.ndarray | None,
) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """The distance from each variant to the next, and the long-range regions."""
    groups = len(markers) // GROUP
    if groups < 8:
        return np.full(n_variants - 1, 0.01 / max(n_variants, _MIN_REACH)), []
    scan = scan_markers(correlations, len(markers), n_scanned)
    centres = markers[: groups * GROUP].reshape(groups, GROUP).mean(axis=1)
    place = np.concatenate([[0], np.cumsum(np.minimum(fit_steps(scan.pooled, n_scanned), _LONGEST_STEP))])
    place /= length
    steps = np.diff(np.interp(np.arange(n_variants), centres, place))
    if cm is not None and cm[-1] > cm[0]:
        steps = np.diff(cm) * steps.sum() / (cm[-1] - cm[0])
    steps = _within_reach(steps)
    place = np.concatenate([[0], np.cumsum(steps)])[markers]
    regions = [(int(markers[a]), int(markers[b]) + 1) for a, b in _long_range(place, scan.farthest)]
    _shrink(steps, regions)
    return steps, regions


def _shrink(steps: np.ndarray, regions: list[tuple[int, int]]) -> None:
    for start, stop in regions:
        steps[start : stop - 1] = (
            _LONG_RANGE_LENGTH / (stop - start) if stop - start <= MAX_LONG_RANGE else 1 / MAX_REACH
        )


def _within_reach(steps: np.ndarray) -> np.ndarray:
    """Rescale runs of steps so that the band is neither too narrow to be worth having nor too wide to hold."""
    starts = np.arange(0, len(steps), _MIN_REACH)
    length = np.add.reduceat(steps, starts)
    steps = steps / np.repeat(np.maximum(length, 1), _MIN_REACH)[: len(steps)]
    return np.maximum(steps, 1 / MAX_REACH)


def _long_range(place: np.ndarray, farthest: np.ndarray) -> list[tuple[int, int]]:
    """First and last markers of regions bridged by strong LD between at least three markers at each end.

    One misplaced variant bridges nothing.
    """
    left = np.flatnonzero(place[farthest[:, -1]] - place > _LONG_RANGE_DISTANCE)
    if not len(left):
        return []
    reach = np.maximum.accumulate(farthest[left, -1])
    groups = np.split(left, 1 + np.flatnonzero(left[1:] > reach[:-1]))
    regions: list[tuple[int, int]] = []
    for group in groups:
        if len(group) >= 3:
            first = int(group[0])
            if regions and first <= regions[-1][1]:
                first = regions.pop()[0]
            regions.append((first, int(np.sort(farthest[group, 0])[-3])))
    return regions


def _cuts(coordinate: np.ndarray, long_range: list[tuple[int, int]]) -> np.ndarray:
    """Cut near each `SEGMENT_VARIANTS` where the least LD crosses, and never inside a long-range region."""
    size = len(coordinate)
    some = np.arange(0, size, 1 + size // SEGMENT_VARIANTS)
    reach = np.searchsorted(coordinate, coordinate[some] + 1) - some
    target = int(max(SEGMENT_VARIANTS, 6 * min(np.median(reach), MAX_REACH)))
    crossing = _crossing(coordinate)
    for start, stop in long_range:
        if stop - start <= MAX_LONG_RANGE:
            crossing[start + 1 : stop] = np.inf
    cuts = [0]
    while (left := size - cuts[-1]) > 1.3 * target:
        length = left / max(2, round(left / target))
        low = cuts[-1] + int(0.7 * length)
        low += int(np.argmax(np.isfinite(crossing[low:])))
        if low > size - _MIN_REACH:
            break
        cuts.append(low + int(np.argmin(crossing[low : max(low + 1, cuts[-1] + int(1.3 * length))])))
    return np.array([*cuts, size])


@kernel
def _crossing(coordinate: np.ndarray) -> np.ndarray:
    """A measure of the LD that a cut before each row would lose: the pairs that it divides, within some distances."""
    crossing = np.zeros(len(coordinate) + 1)
    for distance in (0.02, 0.06, 0.2):
        low = high = 0
        for at in range(1, len(coordinate)):
            between = (coordinate[at] + coordinate[at - 1]) / 2
            while coordinate[low] < between - distance:
                low += 1
            while high < len(coordinate) and coordinate[high] < between + distance:
                high += 1
            crossing[at] += (at - low) * (high - at) / distance
    return crossing
