"""Hail is started only for the work that needs it, since its JVM takes seconds."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any

import hail as hl

from ..engine import files
from ..engine.session import hail_backend
from .inputs import THROUGH_HAIL

_START_IT_THEMSELVES = ("panel", "fit")  # for some inputs
_FOR_SOME_PATHS = ("score", "normalize", "evaluate")


def start_hail(arguments: Namespace) -> None:
    if hail_backend() is None:
        hl.init(
            backend="spark",
            master=arguments.master,
            spark_conf={"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", **dict(arguments.spark)},
            tmp_dir=arguments.tmp_dir,
            gcs_requester_pays_configuration=arguments.billing_project,
            log=arguments.log or f"{files.temporary_folder()}/hail.log",
            quiet=arguments.command == "demo",
        )


def start_hail_if_asked(arguments: Namespace) -> None:
    """By the command, by any of Hail's options, or by a path that only Hail can reach."""
    has_options = arguments.master or arguments.spark or arguments.tmp_dir or arguments.log or arguments.billing_project
    is_needed: Any = arguments.command not in _START_IT_THEMSELVES
    if arguments.command in _FOR_SOME_PATHS:
        paths = (each.rstrip("/") for each in _texts(vars(arguments).values()))
        is_needed = any(path.endswith((".ht", *THROUGH_HAIL)) for path in paths) or vars(arguments).get("chain")
    if is_needed or has_options or any_remote(vars(arguments).values()):
        start_hail(arguments)


def any_remote(values: Iterable[Any]) -> bool:
    return any("://" in each for each in _texts(values))


def _texts(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        yield from _texts(value) if isinstance(value, list | tuple) else [value] * isinstance(value, str)
