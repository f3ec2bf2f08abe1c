"""On a version of Hail that was never tested, the public routes give what the fast paths do."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from panel_inputs import import_plink, linked_calls, stored_ld, variant_list, write_plink
from scoring_inputs import by_person, table, weights
from test_score_vds import make_vds
from test_tables import variants

import hail_selftrain as hst
from hail_selftrain.genotypes import imported, stored_calls
from hail_selftrain.hail_io import internals, native, variant_tables
from hail_selftrain.hail_io.sample_keys import Keys


@pytest.fixture
def untested(hl):
    def refuse(*_, **__):
        pytest.fail("a fast path ran")

    @contextmanager
    def faked():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(hl, "version", lambda: "0.2.999-0123456789ab")
            patch.setattr(internals, "_FEW_PEOPLE", 0)
            patch.setattr(imported, "read_as_written", refuse)
            patch.setattr(stored_calls, "partitions_of", refuse)
            patch.setattr(native, "write_table", refuse)
            patch.setattr(internals, "_apply", refuse)
            patch.setattr(hl.scan, "_densify", refuse)
            yield

    assert internals.is_tested(), "run the tests with this version among TESTED_VERSIONS"
    return faked


@pytest.fixture(scope="module")
def mt(hl, tmp_path_factory):
    calls = linked_calls(40, 101)
    calls[np.random.default_rng(0).random(calls.shape) < 0.03] = -1
    return import_plink(hl, write_plink(tmp_path_factory.mktemp("untested") / "a", calls, variant_list(40, ("2",))))


def test_panels_and_scores(mt, untested, tmp_path):
    stored = mt.checkpoint(str(tmp_path / "a.mt"))
    panel = hst.ld_panel(mt.GT, coord_expr=mt.cm_position)
    frame = panel.frame.assign(weight=np.sin(np.arange(len(panel.frame))))
    scores = by_person(hst.score(mt.GT, table(frame)))
    with untested():
        other = hst.ld_panel(mt.GT.n_alt_alleles(), coord_expr=mt.cm_position)
        assert by_person(hst.score(stored.GT, table(frame))) == pytest.approx(scores)
        assert internals.plink_reader(mt, mt.GT) is None
        joined = mt.annotate_cols(again=mt.cols()[mt.s].fam_id)
        assert "MatrixAnnotateColsTable" in str(internals.columns_of(joined)._tir)
    pd.testing.assert_frame_equal(other.frame, panel.frame)
    np.testing.assert_array_equal(stored_ld(other), stored_ld(panel))


def test_reference_blocks(hl, untested):
    rows = [("1", 100, ["A", "C"], {"a": {"LGT": hl.Call([0, 1]), "LA": [0, 1], "FT": None}})]
    blocks = [
        ("1", 1, {"b": {"LEN": 150}, "c": {"LEN": 9}}),
        ("1", 50, {"c": {"LEN": 900}}),
        ("1", 101, {"a": {"LEN": 9}}),
    ]
    frame = weights(("1", 100, "A", "C", 1.0, 0.1), ("1", 200, "A", "C", 10.0, 0.1))
    with untested():
        scores = hst.score(make_vds(hl, "abc", rows, blocks), table(frame), aligned=True)
    assert by_person(scores) == pytest.approx({"a": 3, "b": 2, "c": 0})


def test_tables_out(hl, untested, monkeypatch):
    monkeypatch.setattr(variant_tables, "_PARTITION_ROWS", 20)
    frame = variants(50)
    i = np.arange(len(frame))
    frame = frame.assign(
        rsid=[(None, "NA", "é\"'\t", "")[k % 4] for k in i],
        odd=i % 2 == 1,
        count=i + 2**60,
        single=(i / 3).astype(np.float32),
        **{"two words": np.array([np.nan, -np.inf, 0.1])[i % 3]},
        several=[None if k % 7 == 0 else [k / 7, np.inf] for k in i],
    )
    frame.loc[3, ["contig", "position"]] = None
    keys = Keys(hl.tstruct(s=hl.tstr), variant_tables.text(['{"s":"b"}', '{"s":null}', '{"s":"NA"}']))
    values = np.array([[1, np.nan], [1 / 3, 4], [5, 6]])
    fields = {"a": (hl.tarray(hl.tfloat64), values), "b": (hl.tstruct(x=hl.tfloat64, y=hl.tfloat64), values)}

    def results():
        return [(each.key.dtype, each.collect()) for each in (table(frame), table(frame[:0]), keys.table(fields))]

    fast = results()
    with untested():
        assert results() == fast
