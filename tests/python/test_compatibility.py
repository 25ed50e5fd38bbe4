"""What each release promised, from the files in tests/released."""

import inspect
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

import cliffless
from cliffless import _build
from cliffless._cli import main
from support import command, python

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=sorted((ROOT / "tests/released").glob("*.*.*")), ids=lambda path: path.name)
def release(request):
    return request.param


def surface(release, kind):
    lines = (release / "surface.txt").read_text().splitlines()
    found = [line.split(" ", 1)[1] for line in lines if line.startswith(f"{kind} ")]
    assert found
    return found


def test_python_names_and_arguments(release):
    for entry in surface(release, "python"):
        name, member, place, argument = re.fullmatch(
            r"(\w+)(?:\.(\w+))?(?:\((\w+): (\w+)\))?", entry
        ).groups()
        found = getattr(cliffless, name)
        if member:
            assert hasattr(found, member) or member in found.__annotations__, entry
        if argument:
            parameters = inspect.signature(found).parameters
            assert parameters[argument].kind != inspect.Parameter.POSITIONAL_ONLY, entry
            if place != "keyword":
                assert list(parameters)[int(place)] == argument, entry
                assert parameters[argument].kind != inspect.Parameter.KEYWORD_ONLY, entry


def test_commands_and_flags(release, capsys):
    for entry in surface(release, "command"):
        name, flag = entry.split()
        with pytest.raises(SystemExit):
            main([name, "--help"])
        assert re.search(rf"{flag}(?![\w-])", capsys.readouterr().out), entry


def test_ops_and_algorithms(release):
    for entry in surface(release, "force"):
        op, algorithm = entry.split()
        with cliffless.enabled(exclude=op), cliffless.force(op, algorithm):
            assert cliffless._core.force(op, algorithm) == algorithm


def test_environment_variables_are_still_read(release):
    files = [
        path for folder in ("src", "python", "adapters") for path in (ROOT / folder).rglob("*")
    ]
    code = "".join(path.read_text() for path in files if path.suffix in (".cc", ".h", ".py"))
    assert [name for name in surface(release, "variable") if f'"{name}"' not in code] == []


def test_a_program_written_against_the_headers_compiles(release):
    flags = ["-std=c++20", "-fsyntax-only", f"-I{_build.PACKAGE / 'public'}"]
    subprocess.run([*_build.find_compiler(), *flags, release / "headers.cc"], check=True)


def test_a_plan_store_opens_whole_and_keeps_its_plans(release, tmp_path):
    store = Path(shutil.copy(release / "plans.json", tmp_path))
    (released,) = json.loads(store.read_text())["profiles"]
    result = command("tune", release / "program.py", env={"CLIFFLESS_PLANS": store})
    assert "warning" not in result.stderr
    *older, own = json.loads(store.read_text())["profiles"]
    assert released in older or all(plan in own["plans"] for plan in released["plans"])

    # On the machine that measured them, they still name this program's problems.
    store.write_text(json.dumps({"version": 1, "profiles": [{**own, "plans": released["plans"]}]}))
    env = {"CLIFFLESS_PLANS": store, "CLIFFLESS": 1, "CLIFFLESS_VERBOSE": 1}
    program = "import torch; torch.set_num_threads(2)\n" + (release / "program.py").read_text()
    assert python("-c", program, env=env).stderr.count("(stored)") == len(released["plans"])


def fields(value, path=""):
    """The paths of all fields with their types. Objects that map data to data count as one."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    if isinstance(value, dict) and not path.endswith(("evidence", "seconds_by_batch", "skipped")):
        return {field for name, item in value.items() for field in fields(item, f"{path}.{name}")}
    return {(path, "number" if type(value) in (int, float) else type(value).__name__)}


def test_a_report_is_read_and_its_fields_are_written(release, tmp_path):
    old, new = release / "report.json", tmp_path / "report.json"
    command("doctor", "--json", new, release / "program.py")
    assert "argmax" in command("compare", old, old).stdout + command("compare", old, new).stdout
    released, written = (json.loads(path.read_text()) for path in (old, new))
    # Which findings there are depends on the machine.
    for finding in written["findings"]:
        assert set(finding) >= set(released["findings"][0])
    released["findings"] = written["findings"] = []
    assert fields(released) <= fields(written)


def test_a_placement_has_its_fields(release, tmp_path):
    model = tmp_path / "model.pt2"
    torch.export.save(torch.export.export(torch.nn.Linear(4, 4), (torch.rand(1, 4),)), model)
    words = ["place", model, "--input", "1x4", "--seconds", "0.2", "--json", tmp_path / "out.json"]
    command(*words, env={"CUDA_VISIBLE_DEVICES": ""})
    written = json.loads((tmp_path / "out.json").read_text())
    assert fields(json.loads((release / "placement.json").read_text())) <= fields(written)
