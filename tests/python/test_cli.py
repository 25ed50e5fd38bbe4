import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import command, linux_only, python, start

REPORT = """
import sys
print(__name__, sys.argv, sys.path[0], sys.stdin.read())
print("to stderr", file=sys.stderr)
sys.exit(7)
"""

USES_US = """
import sys, torch
torch.conv1d(torch.ones(64, 4, 30), torch.ones(5, 4, 3))
cliffless = sys.modules.get("cliffless")
print(cliffless and [row.algorithm for row in cliffless.stats()])
"""


@pytest.mark.parametrize(
    "form", [["my script.py"], ["-m", "module"], ["-c", REPORT], ["-u", "module.py"]]
)
def test_run_is_python(form, tmp_path):
    for name in ("my script.py", "module.py"):
        (tmp_path / name).write_text(REPORT)
    words = [*form, "--help", "--", "--verbose", "a b", ""]
    options = {"stdin": "input", "status": 7, "cwd": tmp_path}
    plain, ours = python(*words, **options), command("run", "--pool", "1G", *words, **options)
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)
    assert ours.stdout.startswith("__main__")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_reach_the_program(number):
    def undo_ignoring():  # as a shell has it for a background job
        signal.signal(number, signal.SIG_DFL)

    program = ("-c", "print('up', flush=True); input()")
    with start("-m", "cliffless", "run", *program, preexec_fn=undo_ignoring) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(number)
        assert process.wait(60) == -number


@linux_only
def test_other_commands_get_default_signal_handling():
    command("run", "--", "sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)


@linux_only
def test_child_processes_are_covered(tmp_path):
    (tmp_path / "child.py").write_text(USES_US)
    result = command("run", "--", "sh", "-c", f"'{sys.executable}' child.py; true", cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("['direct']\n", "")


def test_options_reach_the_program():
    assert command("run", "--exclude=conv,batch_norm", "-c", USES_US).stdout == "['stock']\n"


@pytest.mark.parametrize(("value", "expected"), [("1", "['direct']"), ("0", "None")])
def test_the_environment_variable(value, expected):
    assert python("-c", USES_US, env={"CLIFFLESS": value}).stdout.strip() == expected


def test_bad_settings_in_the_environment_cost_a_warning_each():
    env = {
        "CLIFFLESS": 1,
        "CLIFFLESS_POOL": "much",
        "CLIFFLESS_EXCLUDE": "cnov",
        "CLIFFLESS_SIMD": "mmx",
    }
    result = python("-c", USES_US, env=env)
    assert result.stdout == "['direct']\n"
    assert [name for name in env if f"warning: {name}" not in result.stderr] == []


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["run"], 2, "name a program"),
        (["run", "--exclude", "cnov", "x.py"], 2, "unknown op 'cnov'"),
        (["run", "--pool", "much", "x.py"], 2, "'much' is not a size"),
        (["run", "missing.py"], 2, "can't open file"),
        (["run", "--", "no-such-command"], 127, "cannot run 'no-such-command'"),
    ],
)
def test_bad_command_lines(words, status, message):
    assert message in command(*words, status=status).stderr


def test_info_builds_nothing(tmp_path):
    text = command("info", env={"CLIFFLESS_CACHE": tmp_path}).stdout
    assert "not built yet" in text
    assert "stock, direct" in text
    assert list(tmp_path.iterdir()) == []


def test_demo_checks_every_program():
    text = command("demo").stdout
    assert text.count(" same") >= 5
    assert "WRONG" not in text


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    "words",
    [
        ["info"],
        ["--help"],
        ["build"],
        ["try", "--rounds", "1", "--", "true"],
        ["compare", *[Path(__file__).parents[1] / "released/0.1.0/report.json"] * 2],
    ],
    ids=lambda words: words[0],
)
@linux_only
def test_output_that_cannot_be_written_ends_in_no_traceback(words, unbuffered):
    reader, closed = os.pipe()
    os.close(reader)
    for output in (closed, os.open("/dev/full", os.O_WRONLY)):
        result = subprocess.run(
            [sys.executable, "-m", "cliffless", *words],
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONUNBUFFERED": unbuffered},
            check=False,
        )
        os.close(output)
        assert "Traceback" not in result.stderr
        assert "Exception" not in result.stderr
        assert result.returncode in (0, 1, 141)


def test_a_torch_that_does_not_load_is_an_error_without_a_traceback(tmp_path):
    (tmp_path / "typing_extensions.py").write_text("raise ImportError('it is broken')")
    said = command("build", env={"PYTHONPATH": tmp_path}, status=1).stderr
    assert said.endswith("does not load: it is broken\n")
    assert "Traceback" not in said
