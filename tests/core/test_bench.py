import json

import pytest

from cospeech.cli import main


def test_rows_are_given_in_yardsticks_of_the_same_run(tmp_path, capsys):
    path = tmp_path / "bench.json"
    assert main(["bench", "--quick", "--parts", "api", "clients", "face", "--json", str(path)]) == 0
    yardstick, *rows = json.loads(path.read_text())["rows"]
    printed = capsys.readouterr().out
    assert yardstick["name"] == "yardstick"
    assert len(rows) == 13
    for row in rows:
        assert f"| {row['name']} |" in printed
        assert row["yardsticks"] == pytest.approx(row["p50_ms"] / yardstick["p50_ms"])
    assert "sampler" in rows[0]["note"]
