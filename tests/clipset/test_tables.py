import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clipset.errors import InputError
from clipset.support.tables import read_table

ROWS = [
    {"id": "007", "caption": 'a "hall",\nthen; stairs', "score": 0.5, "take": 1, "code": "1e5"},
    {"id": "1e5", "caption": None, "score": 1e-05, "take": None, "code": "12"},
]
QUOTED = '"a ""hall"",\r\nthen; stairs"'
SAVED = {
    "plain.csv": f"id,caption,score,take,code\n007,{QUOTED},0.5,1,1e5\n1e5,,1e-05,NA,12",
    "excel.CSV": "\ufeffsep=;\r\nTakes;;\r\n ID ;Caption;score;take;code;\r\n"
    f"007;{QUOTED};0,5;1;1e5;\r\n;;;;;\r\n1e5;;1,00E-05;;12;\r\n",
    "tabs.csv": f"id\tcaption\tscore\ttake\tcode\n007\t{QUOTED}\t.5\t1\t1e5\n1e5\t\t1e-05\t\t12\n",
    "pandas.csv": f",id,caption,score,take,code\n0,007,{QUOTED},0.5,1,1e5\n1,1e5,,1e-05,,12\n",
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
}


@pytest.mark.parametrize("name", [*SAVED, "table.parquet"])
def test_a_table_reads_alike_however_it_was_saved(tmp_path, name):
    if name in SAVED:
        (tmp_path / name).write_bytes(SAVED[name].encode())
    else:
        pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / name)
    assert read_table(tmp_path / name, ["id"], ["caption"]).columns.to_pylist() == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"name,x\na,1\n", "needs a column named id"),
        ("t.csv", b'id,x\n"a\nb",1\nc,2,3\n', "line 4: has more cells"),
        ("t.csv", b'id,x\na,"1\nb,2\n', "line 2: its quotes"),
        ("t.csv", b"id,x,ID\na,1,b\n", "two columns named id"),
        ("t.csv", "id\né\n".encode("cp1252"), "save it as UTF-8"),
        ("t.jsonl", b'{"id": 1}\n{"id": \n', "line 2: not JSON"),
        ("t.jsonl", b'{"id": 1, "x": 1}\n{"id": 2, "x": "a"}\n', "the column x"),
        ("t.parquet", b"id\n1\n", "t.parquet: "),
        ("t.xlsx", b"PK", "save it as .csv"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, ["id"])


def test_a_point_among_decimal_commas_is_not_guessed_at(tmp_path):
    (tmp_path / "t.csv").write_text("id;score;takes\na;0,5;1.200\n")
    rows = read_table(tmp_path / "t.csv", ["id"]).columns.to_pylist()
    assert rows == [{"id": "a", "score": 0.5, "takes": "1.200"}]
