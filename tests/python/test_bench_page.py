"""The commands that write the tables of docs/performance.md."""

import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def page(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT)
    module = importlib.import_module("bench.page")
    monkeypatch.setattr(module, "PAGE", tmp_path / "page.md")
    return module


def test_writing_replaces_one_block_and_names_the_run(page, monkeypatch):
    before, after = "<!-- table: a -->\nkept\n<!-- end -->\n<!-- table: b -->", "<!-- end -->\n"
    page.PAGE.write_text(original := f"{before}\nold\n{after}")
    monkeypatch.setattr("sys.argv", ["b.py", "--write"])
    table = [["op", "ms"], ["\\1", "2"]]
    page.publish("b", table, program="python -m bench.b", write=False)
    assert page.PAGE.read_text() == original
    page.publish("b", table, program="python -m bench.b", write=True)
    start, rows, line, end = page.PAGE.read_text().split("\n\n")
    assert (start, rows, end) == (before, "| op | ms |\n| --- | ---: |\n| \\1 | 2 |", after)
    assert re.fullmatch(r".+\), \d+ threads?, torch \S+: `python -m bench.b --write`", line)


def test_a_block_without_its_end_leaves_the_page_alone(page):
    page.PAGE.write_text(original := "<!-- table: a -->\n<!-- table: b -->\n<!-- end -->\n")
    with pytest.raises(ValueError, match="table: a"):
        page.replace("a", "new")
    assert page.PAGE.read_text() == original


def test_processors_are_named_readably(page):
    assert page.processor("AMD EPYC/26/2", "avx512") == "AMD EPYC (Zen 5, AVX-512)"
    assert page.processor("Xeon/6/143", "avx2") == "Xeon (family/model 6/143, AVX2)"
    assert page.processor("Apple M2", "neon") == "Apple M2 (NEON)"


def test_the_page_has_a_block_for_each_table(page):
    sources = "".join(file.read_text() for file in ROOT.glob("bench/**/*.py"))
    names = [
        *re.findall(r'publish\(\s*"(.+?)"', sources),
        *importlib.import_module("bench.ops").TABLES,
    ]
    blocks = re.findall(r"<!-- table: (.+) -->", (ROOT / "docs/performance.md").read_text())
    assert sorted(blocks) == sorted(names)
