import csv
import io
import subprocess
import zipfile
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.conftest import os
from tests.support.commands import PROGRAMS, cli
from tests.support.pictures import write_csv
from visual_explica.recipes.explica.pair_table import read_pairs
from visual_explica.recipes.explica.pairs import normalize_sentence
from visual_explica.recipes.explica.selection import select_pairs

HEADER = [
    "pair_id",
    "sentence_a",
    "sentence_b",
    "connective",
    "rating_so",
    "rating_because",
    "rating_then",
    "rating_after",
]
ROWS = [
    [1, "Zoë dropped the café\u2019s cup, twice.", 'The cup said "crack"; it broke.', "so", 8.5, 2, 6, 1.5],
    [1, 'The cup said "crack"; it broke.', "Zoë dropped the café\u2019s cup, twice.", "because", 2, 8.5, 1, 6],
    [2, "A dog barked.", "The moon is round.", "then", 1, 1, 5.5, 2],
    [2, "The moon is round.", "A dog barked.", "so", 7, 1, 1, 2],
]


def as_text(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


@pytest.fixture
def clean(tmp_path):
    return write_csv(tmp_path / "clean.csv", [HEADER, *ROWS])


def test_a_pair_unrelated_in_one_order_is_dropped_whole_unless_named(clean):
    assert [line["pair_id"] for line in cli("pairs", clean).lines] == [1, 1]
    assert cli("pairs", clean, "--ids", "2").lines == [
        {"pair_id": 2, "sentence_a": "A dog barked.", "sentence_b": "The moon is round.", "connective": "then"},
        {"pair_id": 2, "sentence_a": "The moon is round.", "sentence_b": "A dog barked.", "connective": "so"},
    ]


def test_a_table_needs_only_two_sentences_and_a_connective(tmp_path):
    rows = [["It rained.", "We  left.", "So"], ["I ate.", "I slept.", "then"], ["We left.", "It rained.", "after"]]
    table = read_pairs(write_csv(tmp_path / "own.csv", [["Sentence A", "Sentence B", "Connective"], *rows]))
    assert [(pair.pair_id, len(pair.items)) for pair in select_pairs(table, None).pairs] == [(0, 2), (1, 1)]
    assert (table.pairs[0].earlier_agrees, table.pairs[0].orders_agree, table.is_explica) == (True, False, False)


DECIMAL_COMMAS = [[str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in ROWS]
SAVED_AS = {
    "semicolons": as_text([HEADER, *DECIMAL_COMMAS], delimiter=";").encode(),
    "tabs in UTF-16": as_text([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "byte-order mark": as_text([HEADER, *ROWS]).encode("utf-8-sig"),
    "Windows-1252": as_text([HEADER, *ROWS]).encode("cp1252"),
    "old Mac lines": as_text([HEADER, *ROWS], lineterminator="\r").encode(),
    "title and gaps": as_text([["My pairs; v2"], [], HEADER, ROWS[0], [""] * 8, *ROWS[1:], []]).encode(),
    "other order": as_text(
        [[f" {name.upper().replace('_', ' ')} " for name in HEADER[::-1]], *(r[::-1] for r in ROWS)]
    ).encode(),
    "decomposed accents": as_text([HEADER, *ROWS]).replace("ë", "e\u0308").encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_text_file_as_people_save_it_reads_like_the_clean_one(clean, form):
    (saved := clean.with_name("saved.csv")).write_bytes(SAVED_AS[form])
    assert read_pairs(saved) == read_pairs(clean)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_other_formats_read_like_the_clean_one(clean, suffix):
    frame, path = pd.DataFrame(ROWS, columns=HEADER).astype({"pair_id": float}), clean.with_suffix(f".{suffix}")
    writers = {"xlsx": frame.to_excel, "parquet": frame.to_parquet}
    writers.get(suffix, lambda target: frame.to_json(target, orient="records", lines=True))(path)
    assert read_pairs(path) == read_pairs(clean)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ([3, "I ran.", "I fell.", "but"], "the connective 'but'"),
        ([3, "I ran.", " ", "so"], "sentence_b is empty"),
        ([3, "I ran.", "I  ran.", "so"], "are the same"),
        ([1, "I ran.", "I fell.", "so"], "already names other sentences, in row 2"),
        ([9, *ROWS[2][1:]], "already pair 2"),
        ([*ROWS[2][:3], "so"], "another connective"),
        ([3, "I ran.", "I fell.", "so", 11], "from 1 to 10"),
        ([3, "I ran.", "I fell.", "so", "high"], "not a number"),
        ([3, "I ran.", "I fell.", "so", 1, 1, 1, 1, 1], "more cells"),
        ([3, "I ran.", "x" * 1001, "so"], "the limit is 1,000"),
        (["", "I ran.", "I fell.", "so"], "pair_id is empty"),
    ],
)
def test_a_wrong_row_is_named_with_its_file_and_cause(tmp_path, row, cause):
    refusal = cli("pairs", write_csv(tmp_path / "bad.csv", [HEADER, *ROWS, row]), expect=2)
    assert "bad.csv, row 6: " in refusal.err
    assert cause in refusal.err
    assert not refusal.out


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "no column"),
        ("a.csv", b"sentence_a,sentence_b\nx,y", "no column named connective"),
        ("a.csv", b'sentence_a,connective,sentence_b\nI ran.,so,"I fell.\nI ate.,then,I slept.\n', "row 2"),
        ("a.xlsx", b"not a workbook", "cannot be read"),
        ("a.parquet", b"not parquet", "cannot be read"),
    ],
)
def test_an_unreadable_file_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in cli("pairs", tmp_path / name, expect=2).err


@pytest.mark.parametrize(("ids", "cause"), [("1-99999999999", "include '3'"), ("2-1", "backwards"), (",", "no pair")])
def test_wrong_ids_are_refused(clean, ids, cause):
    assert cause in cli("pairs", clean, "--ids", ids, expect=2).err


@settings(derandomize=True, deadline=None, database=None)
@given(
    words=st.lists(
        st.text(st.characters(exclude_categories=["Cc", "Cs"]) | st.sampled_from(',;\t"\n')), min_size=1, max_size=5
    ),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_sentence_survives_any_separator_and_encoding(tmp_path_factory, words, delimiter, encoding):
    rows = [[f"A{number}{word}", f"{word}B{number}", "so"] for number, word in enumerate(words)]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(as_text([HEADER[1:4], *rows], delimiter=delimiter).encode(encoding))
    assert [list(pair.sentences) for pair in read_pairs(path).pairs] == [
        list(map(normalize_sentence, r[:2])) for r in rows
    ]


def test_rs_missing_values_are_empty_cells(tmp_path):
    rows = [["", *HEADER, "socially_challenging"], [1, 1, "I ran.", "I fell.", "so", "NA", "NA", 7, "NA", "NA"]]
    [pair] = read_pairs(write_csv(tmp_path / "r.csv", rows)).pairs
    assert (pair.items[0].ratings, pair.socially_challenging) == ({"then": 7}, False)


def write_bomb(path, kind):
    """An odd one has categorical columns, or one endless row."""
    if path.suffix == ".parquet":
        rows, text = (20_000_000, "so") if kind == "rows" else (100_000, "x" * 1_000_000)
        column = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), [text])
        table = pa.table(dict.fromkeys(HEADER[1:4], column))
        return pq.write_table(table, path, store_schema=kind == "odd", compression="zstd")
    pd.DataFrame(ROWS, columns=HEADER).to_excel(clean := path.with_stem("clean"))
    cell = b"<c><v>1</v></c>"
    piece = {"rows": b"<row>%b</row>" % cell * 40_000, "bytes": b" " * 20_000_000, "odd": cell * 250_000}[kind]
    with zipfile.ZipFile(clean) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
        for name in source.namelist():
            before, end, after = source.read(name).partition(b"</sheetData>")
            with bomb.open(name, "w") as part:
                for data in (before, *[piece] * 30 * bool(end), end, after):
                    part.write(data)
    return None


@pytest.mark.parametrize("kind", ["rows", "bytes", "odd"])
@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_a_small_file_that_unpacks_past_the_limits_is_refused_unloaded(tmp_path, suffix, kind):
    write_bomb(path := tmp_path / f"bomb.{suffix}", kind)
    command = ["prlimit", "--data=1000000000", PROGRAMS / "visual-explica", "pairs", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, f"{path} holds more than a table may" in done.stderr) == (2, True), done.stderr


def test_an_ascii_locale_changes_nothing(tmp_path):
    table = write_csv(tmp_path / "caf\u00e9.csv", [HEADER, *ROWS])
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = subprocess.run(
        [PROGRAMS / "visual-explica", "pairs", table], env=os.environ | ascii_only, capture_output=True
    )
    assert done.stdout.decode() == cli("pairs", table).out


def test_explica_reads_as_its_authors_count_it(data):
    table = read_pairs(data / "explica/explica.csv")
    assert table.is_explica
    assert table == read_pairs(data / "explica/explica_4800.csv")
    assert len(select_pairs(table, None).pairs) == 396
    paper = select_pairs(table, "0-399")
    connectives = Counter(item.connective for pair in paper.pairs for item in pair.items)
    assert connectives == {"so": 197, "because": 217, "then": 224, "after": 162}
    assert len(paper.sentences) == 786
    marks = ("orders_agree", "earlier_agrees", "socially_challenging")
    assert [sum(getattr(pair, mark) for pair in paper.pairs) for mark in marks] == [312, 369, 70]
