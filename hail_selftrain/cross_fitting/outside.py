"""The check that outside GWAS are of other people: one of the cohort's would carry their phenotypes into every fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..scoring.phenotypes import groups_of
from ..scoring.sample_overlap import clearest, doubt, findings_in, samples_of, spread_runs
from ..scoring.shared_errors import WINDOW, Stretch
from ..training.inputs import Trait
from .people import People, describe
from .sites import Sites

_TASK_VARIANTS = 16 * WINDOW


def check_outside(
    others: Sequence[Trait], sites: Sites, people: People, covariates: np.ndarray, population: np.ndarray
) -> tuple[set[int], list[str]]:
    """Refuses those that share people. Gives the numbers of those that may, and cautions. `sites` are on a panel."""
    rows, everyone = spread_runs(sites.n_variants, len(covariates)), np.arange(len(covariates))
    z = np.column_stack([pd.Series(each.matched.z, each.matched.index).reindex(sites.index[rows]) for each in others])
    tasks = [
        Stretch(sites.rows.take(rows[span]), np.arange(len(span)), z[span] * sites.sign[rows[span], None])
        for span in np.array_split(np.arange(len(rows)), -(-len(rows) // _TASK_VARIANTS))
    ]
    names, cautions = [f"auxiliary[{each.name!r}]" for each in others], []
    sizes, suspects = [float(np.median(each.matched.n)) for each in others], dict[int, str]()
    for name, y in zip(people.names, people.phenotypes.T, strict=True):
        groups = groups_of("cross_fit", pd.Series(population).mask(np.isnan(y)).to_numpy())
        samples = samples_of(y, covariates, groups, everyone)
        findings = findings_in(tasks, sites.coding, samples, sizes, len(people.names))
        if (found := clearest(findings)) is not None:
            raise ValueError(
                f"cross_fit: {names[found.study]} shares people with the cohort. For {describe(name)}, "
                f"{found.evidence()}, so their own phenotypes would reach their scores. Use a GWAS that leaves this "
                "cohort out. For the cohort's own related traits, give several phenotypes and joint=True"
            )
        suspects |= {each.study: each.evidence() for each in findings if each.shared and each.shared.is_suspect}
        cautions.append(doubt([each for each in findings if each.study not in suspects], names))
    cautions += [f"{names[k]} may share people with the cohort, so is left out: {why}." for k, why in suspects.items()]
    return set(suspects), list(dict.fromkeys(filter(None, cautions)))
