import json

import pytest

from restride.cli import main


def test_tables_are_declared_and_witnesses_give_their_entries(capsys):
    question = ["equiv", "p[i] == p[j]", "i == j", "--var", "i=n", "--var", "j=n", "--var", "n=1:5"]
    assert main([*question, "--table", "p=n,values=-3:9,injective"]) == 0
    assert main([*question, "--table", "p=[4, 0, 2, 1]"]) == 0
    assert main([*question, "--table", "p=n,values=9"]) == 1
    assert "p[1] = " in capsys.readouterr().out
    assert main([*question, "--table", "p=n", "--json"]) == 1
    witness = json.loads(capsys.readouterr().out)["witness"]
    assert witness["p"][str(witness["i"])] == witness["p"][str(witness["j"])]


@pytest.mark.parametrize("table", ["p=", "p", "p=[1,x]", "p=[]", "p=4,sorted", "p=4,values=", "p=0", "i=4"])
def test_a_bad_table_is_refused(table, capsys):
    assert main(["simplify", "i", "--var", "i=4", "--table", table]) == 2
    assert "table" in capsys.readouterr().err


def test_a_batch_has_tables_and_32_bit_code(tmp_path, capsys):
    tables = [{"length": 4, "values": 99}, 4, "many"]
    cases = [{"expr": "p[i % 4] * 3", "vars": {"i": 4}, "tables": {"p": table}} for table in tables]
    (tmp_path / "cases").write_text(json.dumps(cases))
    assert main(["simplify", "--batch", str(tmp_path / "cases"), "--emit", "c", "--index-bits", "32"]) == 2
    good, wide, bad = map(json.loads, capsys.readouterr().out.splitlines())
    assert (good["code"], good["tables"]) == ("(int32_t)p[i] * 3", {"p": None})
    assert "overflows int32_t" in wide["int64_because"] and "int32_t" not in wide["code"]
    assert "many" in bad["error"]


def test_code_that_needs_64_bits_is_still_printed(capsys):
    assert main(["simplify", "k // 3", "--var", "k=:", "--emit", "c", "--index-bits", "32"]) == 0
    printed = capsys.readouterr()
    assert printed.out == "k / 3 - (int64_t)(k % 3 < 0)\n" and "computes in int64_t" in printed.err


@pytest.mark.parametrize(
    ("options", "shape", "valid"),
    [
        (["--shape", "10", "--tile", "4"], [3, 4], "c1 * 4 + c0 < 10"),
        (["--shape", "8", "--tile", "4"], [2, 4], None),
        (["--shape", "n,3", "--var", "n=1:", "--pad", "0,1:0"], ["n", 4], "c0 >= 1"),
    ],
)
def test_a_layout_reports_its_mask(options, shape, valid, capsys):
    assert main(["layout", *options, "--bits", "16", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["shape"], found.get("valid")) == (shape, valid)
    assert valid is None or list(found["forms"]) == ["element_offset", "bit_offset"]
