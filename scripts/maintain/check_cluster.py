#!/usr/bin/env python3
"""Show that a Spark cluster and a bucket give the weights and scores of one machine, also when a worker is killed.

It starts a standalone master and workers on the loopback address. Their Python cannot import Hail, as on Dataproc. The
job of docs/clusters.md then runs as it is written, but for the scheme, which is that of tests/stand_in. With --quick
there is one worker, and it is not killed.
"""

import argparse
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest import mock

import hail as hl
import numpy as np
import pandas as pd
import psutil
import pyspark

import hail_selftrain as hst
from hail_selftrain.engine import files, mapping
from hail_selftrain.engine.executors import SETTING
from hail_selftrain.hail_io.internals import writing_to

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.append(str(REPOSITORY / "tests"))
from stand_in import hadoop  # noqa: E402
from stand_in.objects import ROOT, SCHEME, Objects  # noqa: E402

HOST = "127.0.0.1"
SPARK_HOME = Path(pyspark.__file__).parent
BARE_PYTHON = """
import sys
sys.modules["hail"] = sys.modules["hailtop"] = None
from stand_in import arrow, objects
arrow.serving(objects.Objects({store!r})).start()
"""


def free_port():
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return listener.getsockname()[1]


def kill(daemon):
    """End a daemon that this script started, with its executors, as a lost machine would end."""
    with suppress(psutil.NoSuchProcess):
        own = psutil.Process(daemon.pid)
        for process in [own, *own.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
    daemon.wait()


@contextmanager
def daemon(role, arguments, folder):
    folder.mkdir()
    settings = {"SPARK_HOME": str(SPARK_HOME), "SPARK_SCALA_VERSION": "2.12", "SPARK_LOCAL_DIRS": str(folder)}
    command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{role.lower()}.{role}", "--host", HOST]
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(
            [*command, "--webui-port", "0", *arguments], env=os.environ | settings, stdout=log, stderr=log, cwd=folder
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            kill(process)


def wait_for(path, text):
    deadline = time.monotonic() + 120
    while text not in path.read_text():
        if time.monotonic() > deadline:
            sys.exit(f"Spark did not start:\n{path.read_text()}")
        time.sleep(0.1)


@contextmanager
def cluster(n_workers, folder, objects):
    """Start a cluster that a bare `hl.init` joins, as on Dataproc, and yield its workers' processes."""
    port = free_port()
    url = f"spark://{HOST}:{port}"
    for name in ("events", "classes", "conf"):
        (folder / name).mkdir()
    shutil.copytree(REPOSITORY / "tests/stand_in", folder / "site/stand_in")
    (folder / "site/sitecustomize.py").write_text(BARE_PYTHON.format(store=str(objects.store)))
    hadoop.compile_into(folder / "classes")
    settings = {
        "spark.master": url,
        "spark.driver.host": HOST,
        "spark.ui.enabled": "false",
        "spark.cores.max": n_workers,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.executorEnv.PYTHONPATH": folder / "site",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": f"file://{folder}/events",
        **{f"spark.hadoop.{name}": value for name, value in hadoop.settings(objects).items()},
    }
    (folder / "conf/spark-defaults.conf").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    os.environ.update(
        HAIL_QUERY_BACKEND="spark",
        PYSPARK_PYTHON=sys.executable,
        SPARK_CONF_DIR=str(folder / "conf"),
        SPARK_DIST_CLASSPATH=str(folder / "classes"),
        SPARK_LOCAL_IP=HOST,
    )
    with ExitStack() as stack:
        stack.enter_context(daemon("Master", ["--port", str(port)], folder / "master"))
        wait_for(folder / "master/log", "ALIVE")
        options = ["--cores", "1", "--memory", "1g", "--work-dir", ".", url]
        workers = [stack.enter_context(daemon("Worker", options, folder / f"worker{i}")) for i in range(n_workers)]
        stack.callback(lambda: pyspark.SparkContext._active_spark_context and hl.spark_context().stop())
        yield workers


def task_ends(folder):
    """Tasks so far by executor and outcome, from Spark's event log."""
    lines = next((folder / "events").glob("app-*")).read_text().split("\n")[:-1]
    events = (json.loads(line) for line in lines if line.startswith('{"Event":"SparkListenerTaskEnd"'))
    return Counter((event["Task Info"]["Executor ID"], event["Task End Reason"]["Reason"]) for event in events)


@contextmanager
def on_executors():
    on_threads = mapping._on_threads

    def only_for_traits(function, shared):
        # Matching and writing a Table need the driver's frames.
        is_own = function.__qualname__.startswith(("for_each.", "write_table."))
        assert is_own or os.environ[SETTING] == "driver", "a task ran on the driver"
        return on_threads(function, shared)

    with (
        mock.patch.object(mapping, "_on_threads", only_for_traits),
        mock.patch.dict(os.environ, {SETTING: "executors"}),
    ):
        yield


@contextmanager
def on_one_machine(folder):
    with mock.patch.object(hl, "tmp_dir", lambda: str(folder)), mock.patch.dict(os.environ, {SETTING: "driver"}):
        yield


def run_the_guides_job(sizes, folder, objects):
    """Returns the example that it was given. Only Hail can write that, so it is made just after the job's `hl.init`."""
    [job] = re.findall(r"`job.py`:\s*```python\n(.*?)```", (REPOSITORY / "docs/clusters.md").read_text(), re.DOTALL)
    job, start, made = job.replace("gs://", f"{SCHEME}://"), hl.init, []
    assert set(re.findall(r"(\w+)://", job)) == {SCHEME}

    def start_and_fill(**options):
        start(**options, quiet=True, log=str(folder / "hail.log"))
        with on_one_machine(folder):
            made.append(example := hst.simulate_example(**sizes))
        for name in ("reference", "cohort"):
            getattr(example, name).write(str(folder / f"{name}.mt"))
            objects.upload(folder / f"{name}.mt", f"{ROOT}/{name}.mt")
        objects.upload(Path(example.gwas_path), f"{ROOT}/height.tsv.gz")
        objects.upload(Path(example.second.gwas_path), f"{ROOT}/second.tsv.gz")
        stack.enter_context(writing_to(f"{ROOT}/scores.tsv"))  # the job's last step is Hail's own, which knows gs://

    with ExitStack() as stack, mock.patch.object(hl, "init", start_and_fill):
        exec(job, {})
    return made[0]


def weights(*fits):
    return np.concatenate([fit.variants["weight"].to_numpy() for fit in fits])


def fit_jointly(paths, ld):
    fits = hst.self_train(dict(zip("ab", map(hst.import_gwas, paths), strict=True)), ld, joint=True)
    assert all(fit.correlations["effects"].notna().all() for fit in fits.values()), "the joint model was left out"
    return weights(*fits.values())


def score(example, stored):
    """The same people's scores from PLINK files, from a native MatrixTable, and through Hail, all on mounted disks."""
    table = stored.select_rows(weight=stored.locus.position % 7 - 3.0).rows()
    cohorts = (example.cohort, stored, stored.filter_entries(True))
    return np.concatenate([hst.score(mt.GT, table).score.collect() for mt in cohorts])


def kill_in_mid_run(worker, folder, n_tasks, finished):
    """Once `n_tasks` more have ended, halt the worker's Python until it is sure to hold a task, and kill the worker."""
    target = task_ends(folder).total() + n_tasks
    while not finished.wait(0.02):
        if task_ends(folder).total() >= target:
            for process in psutil.Process(worker.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if "python" in process.name():
                        process.suspend()
            time.sleep(5)
            kill(worker)
            return


def report(label, found, expected, tolerance=1e-5):
    gap = np.abs(found - expected).max() / np.abs(expected).max()
    print(f"{label}: {len(found):,} values differ from one machine's by at most {gap:.1e} of the largest")
    if not gap < tolerance:
        sys.exit("FAILED: they differ")


def check_killing(worker, folder, expected):
    def train():
        reference = hl.read_matrix_table(f"{ROOT}/reference.mt")
        return weights(hst.self_train(hst.import_gwas(f"{ROOT}/height.tsv.gz"), hst.ld_panel(reference.GT)))

    finished = threading.Event()
    killer = threading.Thread(target=kill_in_mid_run, args=(worker, folder, 20, finished))
    killer.start()
    try:
        found = train()
    finally:
        finished.set()
        killer.join()
    if worker.poll() is None:
        sys.exit("FAILED: the run ended before the worker could be killed")
    report("Weights with a worker killed", found, expected)
    lost = sum(n for (_, outcome), n in task_ends(folder).items() if outcome != "Success")
    print("Tasks lost with it:", lost)
    if not lost:
        sys.exit("FAILED: the worker held no task when it was killed")


def check(folder, quick):
    (objects := Objects(folder / "objects")).store.mkdir()
    with cluster(1 if quick else 2, folder, objects) as workers, on_executors():
        sizes = {"n_variants": 2000, "n_reference": 400, "n_cohort": 100} if quick else {"n_variants": 20_000}
        example = run_the_guides_job(sizes, folder, objects)
        before = task_ends(folder)
        joint = fit_jointly([f"{ROOT}/height.tsv.gz", f"{ROOT}/second.tsv.gz"], hst.read_ld_panel(f"{ROOT}/eur.ld"))
        ran = task_ends(folder) - before
        print("Tasks by executor:", {executor: count for (executor, _), count in sorted(ran.items())})
        if len({executor for executor, outcome in ran if outcome == "Success"} - {"driver"}) != len(workers):
            sys.exit("FAILED: some executor did no work")
        stored = hl.read_matrix_table(str(folder / "cohort.mt"))
        mounted = score(example, stored)

        with on_one_machine(folder):
            ld = hst.ld_panel(hl.read_matrix_table(str(folder / "reference.mt")).GT)
            fit = hst.self_train(hst.import_gwas(example.gwas_path), ld)
            report("The guide's weights", weights(hst.read_fit(f"{ROOT}/height.fit")), weights(fit))
            with files.open_file(f"{ROOT}/scores.tsv") as stream:
                scores = pd.read_csv(stream, sep="\t")["score"].to_numpy()
            report("Its scores, exported to 5 digits", scores, hst.score(stored.GT, fit).score.collect(), 1e-4)
            report("Joint weights", joint, fit_jointly([example.gwas_path, example.second.gwas_path], ld))
            report("Scores from mounted files", mounted, score(example, stored))
        if not quick:
            check_killing(workers[0], folder, weights(fit))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as name:
        check(Path(name), quick)
    print("OK")


if __name__ == "__main__":
    main()
