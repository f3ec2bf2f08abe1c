"""`hail-selftrain normalize`."""

from argparse import Namespace

import numpy as np

from ..hail_io.samples_table import Shape
from ..scoring.normalize import normalized
from .inputs import is_table
from .outputs import check_outputs, file_or_table, write_people, write_table
from .people import scores_and_people


def run(arguments: Namespace) -> None:
    check_outputs(arguments, [file_or_table(arguments.out)], [arguments.scores, *arguments.people])
    _, scores, people = scores_and_people(arguments, [*arguments.pcs, arguments.reference])
    marks = people.numbers([arguments.reference])[:, 0] if arguments.reference else np.ones(len(people.ids))
    if not set(marks[marks == marks]) <= {0, 1}:
        raise ValueError(
            f"the column {people.one(arguments.reference)} must be 1 or true for the reference people, and else 0"
        )
    values = np.column_stack(list(scores.values())), people.numbers(arguments.pcs), marks == 1
    normal = normalized(Shape(list(scores)), *values, variance=not arguments.mean_only)
    if is_table(arguments.out):
        write_table(arguments, normal.table(people.keys))
        return
    kinds = {"z": normal.z, "percentile": normal.percentile}
    columns = {f"{name}_{kind}": kinds[kind][:, i] for i, name in enumerate(scores) for kind in kinds}
    write_people(arguments.out, people.keys, columns, {})
