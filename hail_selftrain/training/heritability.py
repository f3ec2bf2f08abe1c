"""The variance that the variants explain, by the method of moments.

With any weights w, T = Σ wⱼ(rⱼ² − Var rⱼ) is unbiased for Σ wⱼ(Σb)ⱼ², and owes nothing to the panel or the prior. They
only supply the ratio of h² = b'Σb to that sum, which depends on where the effects lie in LD and not on their size:

    h² = T · E[b'Rb] / E[Σ wⱼ(Rb)ⱼ²],    over posterior draws b, with wⱼ = (nⱼ / n_full)² / LD scoreⱼ
"""

from typing import NamedTuple

import numpy as np

from .. import calibration
from .workspace import Work


class H2Sums(NamedTuple):
    """T, its variance, and the part of it that noise was expected to add; and by draw, b'Rb and Σw(Rb)²."""

    excess: float
    variance: float
    noise: float
    drawn_h2: np.ndarray
    drawn_excess: np.ndarray


def h2_sums(work: Work, draws: np.ndarray, others: np.ndarray) -> tuple[H2Sums, np.ndarray]:
    """Var T = 2·Σ wⱼ²·LD scoreⱼ / n² + 4·(w∘Rb)'R(w∘Rb) / n, taking w as level among neighbours.

    Also R times the `others`, which costs little more in the same reading of the band.
    """
    fitted = work.band @ draws
    band, study, model = work.band, work.study, work.plan.noise
    n_full, ld_scores = work.whole_statistics[1], band.ld_scores()
    weights = (np.minimum(study.n / n_full, 1) ** 2 / ld_scores).astype(np.float32)
    excess = model.excess(study.n, n_full)
    unit = model.inflation / n_full
    noise = weights @ (unit * (1 + excess))
    gradient = weights * fitted[:, 0] * np.sqrt(unit)
    variance = 2 * (weights * unit) ** 2 @ (ld_scores + excess * (2 + excess))
    products = band @ np.column_stack([gradient, others])
    variance += 4 * gradient @ (products[:, 0] + excess * gradient)
    drawn = np.einsum("ij,ij->j", draws, fitted, dtype=float), (weights @ fitted**2).astype(float)
    return H2Sums(weights @ study.r**2 - noise, variance, noise, *drawn), products[:, 1:]


def heritability(sums: H2Sums, inflation_error: float) -> tuple[float, float]:
    """The estimate, which may be negative, and its standard error. `inflation_error` is relative."""
    if not sums.drawn_excess.all():
        return 0.0, float(np.sqrt(sums.variance))
    ratio = sums.drawn_h2.sum() / sums.drawn_excess.sum()
    h2, spread = sums.excess * ratio, np.var(sums.drawn_h2 / sums.drawn_excess, ddof=1) / ratio**2
    variance = ratio**2 * (sums.variance + (inflation_error * sums.noise) ** 2)
    return float(h2), float(np.sqrt(variance + h2**2 * (spread + calibration.H2_MODEL_ERROR**2)))
