"""The readers alone: what each cell and line becomes, wherever blocks end."""

import csv
import gzip
import io
import json
import math
import random
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from online_sgd import limits
from online_sgd.errors import Error
from online_sgd.services.files import parquet
from online_sgd.services.files.messages import messages
from online_sgd.services.files.pieces import ROWS
from online_sgd.services.files.reader import Reader
from online_sgd.services.files.roles import Roles
from online_sgd.services.files.settings import FileSettings

LABELLED = Roles("y")
examples = settings(
    max_examples=150,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


@pytest.fixture
def read(tmp_path):
    def read(data, name="data.csv", block=None, roles=LABELLED, start=0, **options):
        """By place, each record; or as text, why its row could not be read."""
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        found = {}
        with Reader(path, FileSettings(**options), roles) as reader:
            if block:
                reader.format.block_bytes = block
            for job in reader.format.pieces(start):
                piece = job()
                found |= {place: json.loads(message) for place, message in messages(piece)}
                found |= piece.unreadable
        return found

    return read


CLEAN = "price,city,y\n12.5,Paris,1\n1300,São Paulo,0\n"
RECORDS = [{"price": 12.5, "city": "Paris", "y": 1}, {"price": 1300, "city": "São Paulo", "y": 0}]


@pytest.mark.parametrize("block", [1, 7, None])
@pytest.mark.parametrize(
    ("data", "options"),
    [
        (CLEAN, {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", ":"), {"delimiter": ":"}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        ("\n" + CLEAN.replace("\n", "\n\n  \n,,\n"), {}),
        (CLEAN.rstrip(), {}),
        ("\ufeff" + CLEAN, {}),
        ('"price", "city", "y"\n"12.5", "Paris", "1"\n1.3e3, "São Paulo", 0\n', {}),
        (",price,city,y\n0,12.5,Paris,1\n1,1300,São Paulo,0\n", {}),
        ("Sales, March\n\n" + CLEAN, {"header_line": 3}),
        ("price;city;y\n12,5;Paris;1\n1.300,0;São Paulo;0\n", {"decimal": ","}),
        ('price,city,y\n12.5,Paris,1\n"1,300",São Paulo,0\n', {"decimal": "."}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (gzip.compress(CLEAN.encode(), mtime=0), {"name": "DATA.CSV.GZ"}),
        (pa.compress(CLEAN.encode(), "zstd", asbytes=True), {"name": "data.zst"}),
        (CLEAN, {"name": "data.txt"}),
    ],
)
def test_a_csv_as_people_save_it_gives_the_clean_records(read, data, options, block):
    assert list(read(data, block=block, **options).values()) == RECORDS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a;y\n12,5;1\n", r'line 2: "12,5" in column "a".*--decimal'),
        ('a,y\n1,1\n"1,234",1\n', r'line 3: "1,234" in column "a".*--decimal'),
        ("a,y\n01/02/2024,1\n", r'line 2: "01/02/2024" in column "a".*--date-format'),
        ("Sales\n\n" + CLEAN, "--header-line 3"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "--header-line 2"),
        ("1.5,2,1\n2.5,3,0\n", "holds numbers, not names"),
        ("a,a,y\n1,2,1\n", '2 columns are named "a"'),
        ("a,Y\n1,1\n", 'no column "y" for --target; it has: "a", "Y"'),
        (CLEAN.encode("cp1252"), "line 3: byte 0xe3.*--encoding"),
        (CLEAN.encode("utf-16"), "line 1: byte 0xff.*--encoding"),
        ('a,y\nb,1\n"c,1\nd,0\n', "line 3: a quote is never closed"),
    ],
)
def test_a_doubtful_csv_is_refused_with_the_place_and_the_fix(read, data, message):
    with pytest.raises(Error, match=message):
        read(data)


def test_doubts_spare_columns_that_are_categories_unused_or_mostly_words(read):
    data = "a;b;c;y\n1,5;1,5;1,5;1\n2,5;2,5;fine;0\n3,5;3,5;good;0\n"
    assert read(data, roles=Roles("y", categorical=("a",), ignore=("b",)))[2]["a"] == "1,5"


def test_quantities_with_units_get_one_warning(read, caplog):
    read("a,y\n12.5 kg,1\n3 kg,0\n", block=1)
    assert ['"12.5 kg"' in message for message in caplog.messages] == [True]


def test_a_column_of_both_text_and_numbers_gets_a_warning(read, caplog):
    read("a,y\n12,1\nabout 3,0\n")
    assert 'line 3: "about 3" in column "a" is learned as a category' in caplog.text


def test_a_row_of_totals_gets_a_warning(read, caplog):
    read("shop,y\nNorth,12\nSouth,3\nTotal,15\n")
    assert "line 4 looks like a row of totals" in caplog.text


def test_dates_that_are_not_iso_get_a_warning_in_json_and_parquet(read, caplog):
    read('{"x": {"day": "31/01/2024"}, "y": 1}', "a.jsonl", roles=Roles())
    pq.write_table(pa.table({"day": ["31/01/2024"], "y": [1]}), data := io.BytesIO())
    read(data.getvalue(), "a.parquet")
    assert ['1: "31/01/2024" in column "day"' in message for message in caplog.messages] == [True, True]


def test_dates_follow_the_given_format(read):
    assert read("a,y\n01/02/2024,1\n", date_format="%d/%m/%Y")[2]["a"] == "2024-02-01"
    timed = read("a,y\n01/02/2024 13:05,1\n", date_format="%m/%d/%Y %H:%M")[2]["a"]
    assert datetime.fromisoformat(timed) == datetime(2024, 1, 2, 13, 5)
    with pytest.raises(Error, match=r"line 2.*--date-format"):
        read("a,y\n01/13/2024,1\n", date_format="%d/%m/%Y")


def test_each_cell_has_its_own_kind(read):
    cells = ["007", "1e3", "TRUE", "false", "NA", "", " x ", "0x1F", "-inf", "12e45678"]
    data = "a,b,y\n" + "".join(f"{cell},{cell},1\n" for cell in cells)
    records = read(data, roles=Roles("y", categorical=("b",))).values()
    expected = [7, 1000, True, False, None, None, "x", "0x1F", -math.inf, "12e45678"]
    assert [repr(record.get("a")) for record in records] == list(map(repr, expected))
    assert [record.get("b", "") for record in records] == [cell.strip() for cell in cells]


WORDS = [
    "1e999",
    "nan",
    "NAN",
    "nan(1)",
    "Inf",
    "infinity",
    "N/A",
    "true",
    "False",
    "null",
    "Paris",
    "#REF!",
    "\u00a0",
]


@examples
@given(
    st.lists(st.sampled_from([*WORDS, *"0123456789+-.e \t"]), max_size=3).map("".join),
    st.sampled_from([None, ".", ","]),
)
def test_a_cell_means_the_same_beside_numbers_text_and_padding(read, cell, decimal):
    roles = Roles("y", ignore=("a",))
    meanings = [
        read(f"a;y\n{other};1\n{cell};1\n", roles=roles, decimal=decimal)[3].get("a")
        for other in ("1", "word", " 1x ")
    ]
    assert len(set(map(repr, meanings))) == 1


@examples
@given(st.text('xz,"\n', max_size=40), st.integers(1, 20))
def test_rows_and_their_lines_agree_with_the_standard_library(read, body, block):
    data = f"a,y\n{body}\nend,end\n"
    rows, expected, line = csv.reader(io.StringIO(data)), {}, 1
    for row in rows:
        if line > 1 and any(row):
            cells = {name: cell.strip() for name, cell in zip("ay", row, strict=False) if cell.strip()}
            expected[line] = cells if len(row) == 2 else f"it has {len(row)} cells, but the header has 2"
        line = rows.line_num + 1
    if row == ["end", "end"]:
        assert read(data, block=block) == expected
    else:
        with pytest.raises(Error, match="never closed"):
            read(data, block=block)


def test_short_rows_come_in_pieces_of_bounded_length(tmp_path):
    (path := tmp_path / "short.csv").write_text("a,y\n" + "1,0\n" * 10 * ROWS)
    with Reader(path, FileSettings(), LABELLED) as reader:
        lengths = [len(job().places) for job in reader.format.pieces(0)]
    assert (sum(lengths), max(lengths)) == (10 * ROWS, ROWS)


def test_an_endless_line_is_cut_and_its_neighbours_are_kept(tmp_path):
    path = tmp_path / "long.jsonl"
    path.write_bytes(b"{}\n" + b"x" * (2 * limits.RECORD_BYTES) + b"\n[]\n")
    with Reader(path, FileSettings(), LABELLED) as reader:
        found = [(place, len(line)) for job in reader.format.pieces(0) for place, line in messages(job())]
    assert found == [(1, 2), (2, limits.RECORD_BYTES + 1), (3, 2)]


@pytest.mark.parametrize("block", [1, 5, None])
def test_reading_resumes_in_a_line_that_was_half_written(read, caplog, block):
    lines = '{"y": 1}\n{"y": 2}\n{"y": 3}\n'
    assert list(read(lines, "a.jsonl", block, start=12)) == [2, 3]
    assert list(read(lines, "a.jsonl", block, start=17)) == [3]
    rows = "a,y\n10,25\n11,26\n"
    assert list(read(rows, block=block, start=5)) == [2, 3]
    assert list(read(rows, block=block, start=9)) == [3]
    assert not caplog.messages
    assert list(read(rows, block=block, start=8)) == [3]
    assert "line 2 was learned before it was fully written" in caplog.text


def test_indented_json_is_refused_with_a_way_to_convert_it(read):
    with pytest.raises(Error, match="jq -c"):
        read(json.dumps(RECORDS, indent=2), "data.json")


@pytest.mark.parametrize("name", ["data.parquet", "data.csv.gz"])
def test_a_damaged_file_is_named(read, name):
    with pytest.raises(Error, match=name):
        read(gzip.compress(CLEAN.encode(), mtime=0)[:-12], name)


def test_a_parquet_mark_depends_on_the_values_alone(tmp_path, monkeypatch):
    rng = random.Random(0)
    makers = {
        "y": rng.random,
        "flag": lambda: rng.random() < 0.5,
        "text": lambda: "ab"[: rng.randrange(3)],
        "day": lambda: date(2024, 1, rng.randint(1, 28)),
        "price": lambda: Decimal(rng.randrange(900) + 100) / 100,
        "vector": lambda: [rng.random()] * rng.randrange(3),
        "user": lambda: {"age": rng.randrange(90), "tags": ["a"] * rng.randrange(2)},
        "nothing": lambda: None,
    }
    rows = [
        {name: make() if rng.random() < 0.9 else None for name, make in makers.items()} for _ in range(300)
    ]

    def mark(rows, group):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet", row_group_size=group)
        monkeypatch.setattr(parquet, "BLOCK_CELLS", group * 9)
        with Reader(tmp_path / "a.parquet", FileSettings(), LABELLED) as reader:
            return list(reader.format.marks([3, 200, 301]))

    assert len(first := mark(rows[:200], 1000)) == 2
    assert mark(rows, 70) == first
    for name in makers.keys() - {"nothing"}:
        other = next(row[name] for row in rows if row[name] not in (None, rows[100][name]))
        assert mark([*rows[:100], rows[100] | {name: other}, *rows[101:]], 70)[1] != first[1], name
