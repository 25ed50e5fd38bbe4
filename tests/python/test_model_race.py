"""The benchmark of whole models, without its peers."""

import json
from pathlib import Path

import pytest

from support import python

pytestmark = pytest.mark.full


def test_the_race_reports_each_measure_and_outlives_a_failing_contender(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('not here')")
    results, chart = tmp_path / "results.json", tmp_path / "chart.svg"
    output = python(
        *("-m", "bench.models", "mobilenet-v3", "--rounds", 2, "--json", results, "--plot", chart),
        *("--contenders", "stock", "onnxruntime", "cliffless"),
        cwd=Path(__file__).parents[2],
        env={"PYTHONPATH": tmp_path},
    ).stdout
    row = json.loads(results.read_text())["mobilenet-v3"]
    assert row.pop("onnxruntime")["failure"]
    for result in row.values():
        assert len(result["rounds"]) == 2
        assert min(result["first"], result["peak_bytes"]) > 0
        assert 0 < result["error"] < 2e-5
    assert output.count("| MobileNetV3 |") == 5
    assert output.count("| failed |") == 4
    assert "Cliffless" in chart.read_text()
