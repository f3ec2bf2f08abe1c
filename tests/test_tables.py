"""Frames pass to Hail and back unchanged, and Hail treats the Tables as its own."""

import json

import numpy as np
import pandas as pd
import pytest

from hail_selftrain.hail_io import internals, native, variant_tables
from hail_selftrain.hail_io.genomes import place, resolve_genome
from hail_selftrain.hail_io.variant_tables import to_frame, to_table
from hail_selftrain.variants.genome import Genome

GRCH37 = Genome("GRCh37")


def variants(count=500, contigs=("1", "2", "10", "X")):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "contig": rng.choice(contigs, count),
            "position": rng.integers(1, 100, count),
            "ref": rng.choice(["A", "AT", "C"], count),
            "alt": rng.choice(["G", "T", "GAA"], count),
        }
    ).drop_duplicates(ignore_index=True)
    return frame.assign(weight=rng.normal(size=len(frame)) * 10.0 ** rng.integers(-30, 30, len(frame)))


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(variant_tables, "_PARTITION_ROWS", 150)


@pytest.mark.parametrize("genome", [GRCH37, Genome(None)])
def test_hail_reads_every_type_in_its_own_key_order(hl, genome):
    frame = variants()
    count = np.arange(len(frame))
    frame = frame.assign(
        rsid=[(None, "NA", "é\"'", "")[i % 4] for i in count],
        odd=count % 2 == 1,
        count=count,
        single=(count / 3).astype(np.float32),
        gappy=np.where(count % 5 == 0, np.nan, np.where(count % 5 == 1, -np.inf, 0.1)),
        several=[None if i % 7 == 0 else [i / 7, 1e-300] for i in count],
        **{"two words": pd.array([None if i % 3 else i for i in count], "Int32")},
    )
    frame.loc[::50, ["contig", "position"]] = None
    frame.loc[::70, "ref"] = None
    table = to_table(frame, genome, globals={"note": "x"})
    fields = list(table.row_value)
    assert table.n_partitions() > 2

    remembered, found = to_frame(table, fields)
    resorted = table.key_by("count").key_by("locus", "alleles", "count")
    pd.testing.assert_frame_equal(to_frame(resorted, fields)[0], remembered)
    assert found == genome
    np.testing.assert_array_equal(remembered.sort_values("count")["weight"], frame["weight"])


def test_joins_intervals_sampling_and_writing(hl, tmp_path):
    frame = variants()
    table = to_table(frame, GRCH37)
    table.write(str(tmp_path / "t.ht"))
    kept = hl.read_table(str(tmp_path / "t.ht"), _n_partitions=7)
    assert kept.aggregate(hl.agg.count_where(table[kept.key].weight == kept.weight)) == len(frame)
    assert hl.filter_intervals(table, [hl.parse_locus_interval("10")]).count() == (frame["contig"] == "10").sum()
    assert 0 < table.sample(0.5, seed=1).count() < len(frame)


def test_empty_frame(hl):
    table = to_table(variants()[:0], GRCH37)
    assert to_frame(table.filter(table.weight > 0), ["weight"])[0].shape == (0, 5)


def test_no_query_for_a_remembered_table(hl, monkeypatch):
    monkeypatch.setattr(type(hl.current_backend()), "_rpc", None)
    frame = variants()
    total = frame["weight"].abs().max()
    table = to_table(frame, GRCH37, globals={"n": 3})
    frame.loc[:, "weight"] = 0.0
    assert to_frame(table, ["weight"])[0]["weight"].abs().max() == total
    assert variant_tables.read_globals(table, ["n", "absent"]) == {"n": 3}


def test_custom_genome_is_declared_again(hl):
    stored = Genome("two_contigs", ("b", "a"), (100, 200), x_contigs=("a",), par=(("a", 1, 5),))
    genome = Genome.from_json(json.loads(json.dumps(stored.to_json())))
    table = to_table(variants(contigs=("a", "b")), genome)
    assert table.head(1).collect()[0].locus.contig == "b"
    assert resolve_genome("two_contigs") == stored
    with pytest.raises(ValueError, match="differs"):
        to_table(variants(contigs=("a",)), Genome("two_contigs", ("a",), (200,)))


def test_contigs_take_the_names_of_the_genome(hl):
    frame = pd.DataFrame({"contig": ["1", "CHR02", "23", "MT", "99", None], "position": [5, 5, 5, 5, 5, 5]})
    placed, outside = place(frame, Genome("GRCh38"), "the file")
    assert placed["contig"].tolist()[:4] == ["chr1", "chr2", "chrX", "chrM"]
    assert outside.tolist() == [False] * 4 + [True, False]


def test_a_table_written_without_a_query_has_an_index_that_hail_can_use(hl, tmp_path, monkeypatch):
    monkeypatch.setattr(native, "_LEAF_ROWS", 16)
    monkeypatch.setattr(native, "_BLOCK_BYTES", 500)
    frame, path = variants(), str(tmp_path / "own.ht")
    frame.loc[::70, "ref"] = None
    expected = to_table(frame, GRCH37).collect()
    to_table(frame[:9], GRCH37).write(path)
    with monkeypatch.context() as patch:
        patch.setattr(type(hl.current_backend()), "execute", None)
        to_table(frame, GRCH37).write(path, overwrite=True)
    with pytest.raises(Exception, match="already exists"):
        to_table(frame[:9], GRCH37).write(path)

    assert hl.read_table(path, _n_partitions=7).collect() == expected
    interval = hl.Interval(hl.Locus("2", 31), hl.Locus("10", 57))
    inside = [
        row for row in expected if (2, 31) <= (int(row.locus.contig.replace("X", "23")), row.locus.position) < (10, 57)
    ]
    assert hl.filter_intervals(hl.read_table(path), [interval]).collect() == inside
    loci = sorted({row.locus for row in expected[::9]}, key=str)
    found = hl.eval(hl.literal(loci).map(lambda locus: hl.query_table(path, locus)))
    assert found == [[row for row in expected if row.locus == locus] for locus in loci]


@pytest.mark.parametrize("name", internals.BUILT_IN)
def test_contigs_read_from_hail_s_jar_are_hail_s_own(hl, name):
    assert list(internals.built_in_lengths(name).items()) == list(hl.get_reference(name).lengths.items())
    chromosomes = list(Genome(name).chromosomes.items())
    assert chromosomes == list(hl.get_reference(name).lengths.items())[: 25 * name.startswith("GRCh")]
