"""`cliffless explain`, `cliffless compare`, and the page."""

import gzip
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from cliffless._cli import main
from support import command

SHARED = Path(__file__).parents[3] / "shared" / "traces"
HOSTILE = "<img src=x onerror=\"document.title='run'\">::</script>\x1b[2J"


def event(category, name, start, duration, pid=7, **args):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": pid,
        "tid": 1,
        "ts": start,
        "dur": duration,
        "args": args,
    }


def detection(op="torchvision::roi_align", kernel=74_000):
    """The launch returns at once, and `nonzero` waits for the kernel."""
    shapes = {
        "Input Dims": [[1, 8, 9, 9], [], [[2], [3]]],
        "Input type": ["float", "Scalar", "TensorList"],
    }
    return [
        event("kernel", "pool", 30, kernel, pid=0, correlation=1),
        event("python_function", "app/detect.py(12): pool", 0, 25),
        event("cpu_op", op, 1, 20, **shapes),
        event("cuda_runtime", "cudaLaunchKernel", 5, 10, correlation=1),
        event("cpu_op", "aten::nonzero", 40, kernel + 20),
        event("cuda_runtime", "cudaMemcpyAsync", 45, kernel + 5, correlation=2),
        event("gpu_memcpy", "Memcpy DtoH", kernel + 35, 3, pid=0, correlation=2, bytes=4),
        event("gpu_user_annotation", "not work", 30, kernel, pid=0, correlation=1),
    ]


def document(events):
    return json.dumps({"schemaVersion": 1, "traceEvents": events, "traceName": "t"}).encode()


@pytest.fixture
def explain(tmp_path, capsys):
    def run(content, *options):
        trace = content if isinstance(content, Path) else tmp_path / "a trace"
        if trace is not content:
            trace.write_bytes(content)
        status = main(["explain", str(trace), "--json", str(tmp_path / "report.json"), *options])
        out, err = capsys.readouterr()
        report = json.loads((tmp_path / "report.json").read_text()) if status != 1 else {}
        return {**report, "status": status, "out": out, "err": err}

    return run


def device_times(report):
    return {op["name"]: op["device_seconds"] * 1e6 for op in report["ops"] if op["device_seconds"]}


def old_form(events):
    categories = {
        "kernel": "Kernel",
        "cuda_runtime": "Runtime",
        "cpu_op": "Operator",
        "gpu_memcpy": "Memcpy",
    }
    return [
        {**e, "cat": categories.get(e["cat"], e["cat"]), "pid": f"CPU {e['pid']}"} for e in events
    ]


@pytest.mark.parametrize(
    "content",
    [
        document(detection()),
        gzip.compress(document(detection())),
        json.dumps(detection()).encode(),
        document(old_form(detection())),
        b"\xef\xbb\xbf" + document(detection()).replace(b"not work", b"caf\xe9 \xf0\x9f"),
        document(detection()).replace(b'"bytes": 4', b'"bytes": "4", "GB/s": inf, "x":-nan'),
    ],
    ids=["plain", "gzipped", "bare", "old", "not-utf-8", "inf"],
)
def test_a_wait_is_charged_to_its_cause(content, explain):
    report = explain(content, "--fail-on", "any")
    assert device_times(report) == pytest.approx(
        {"torchvision::roi_align": 74_000, "aten::nonzero": 3}
    )
    (wait,) = report["findings"]
    assert (wait["kind"], wait["op"]) == ("misattributed-wait", "torchvision::roi_align")
    assert (wait["where"], wait["shapes"]) == ("app/detect.py:12", "float32[1x8x9x9]")
    assert wait["seconds"] == pytest.approx(73_985e-6)
    assert report["status"] == 3
    assert "warning" not in report["err"]


@pytest.mark.parametrize(
    ("name", "total", "parts"),
    [
        (
            "alexnet",
            66203,
            {"aten::copy_": 55503, "aten::cudnn_convolution": 5375, "aten::addmm": 2664},
        ),
        ("item-sync", 51, {"(no op)": 36, "aten::sum": 11, "aten::_local_scalar_dense": 2}),
        (
            "rocm-training",
            149.042,
            {"aten::copy_": 38.161, "aten::addmm": 24.48, "aten::sum": 13.6},
        ),
        ("triton", 1.76, {"triton_poi_fused_add_cos_sin_0": 1.76}),
    ],
)
def test_real_traces_have_their_known_totals(name, total, parts, explain):
    if not SHARED.is_dir():
        pytest.skip("the public traces are not here")
    report = explain(SHARED / f"{name}.json.gz")
    assert name != "alexnet" or "transfer" in [finding["kind"] for finding in report["findings"]]
    times = device_times(report)
    assert sum(times.values()) == pytest.approx(total)
    assert {op: times[op] for op in parts} == pytest.approx(parts)


def test_pytorchs_own_trace_gives_lines_shapes_and_copies(explain, tmp_path):
    x = torch.rand(2000, 2000)
    with torch.profiler.profile(record_shapes=True, with_stack=True) as profile:
        x.t().reshape(-1)
    profile.export_chrome_trace(str(tmp_path / "own.json"))
    copy = explain(tmp_path / "own.json")["findings"][0]
    assert (copy["kind"], copy["op"]) == ("hidden-copy", "aten::reshape")
    assert copy["shapes"] == "float32[2000x2000] strides (1,2000)"
    assert "test_explain.py:" in copy["where"]


def test_work_without_a_launch_is_kept_and_a_window_leaves_ops_out(explain):
    report = explain(document([e for e in detection() if e["name"] != "cudaLaunchKernel"]))
    assert device_times(report) == pytest.approx({"(no op)": 74_000, "aten::nonzero": 3})
    assert "1 device events have no launch" in report["out"]
    assert list(device_times(explain(document(detection()), "--skip", "0.00003"))) == [
        "aten::nonzero"
    ]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_cut_off_file_yields_what_it_holds(zipped, explain):
    whole = document(
        [*detection(), *(event("cpu_op", f"aten::op{i}", 1e5 + 2 * i, 1) for i in range(900))]
    )
    whole = gzip.compress(whole) if zipped else whole
    report = explain(whole[: len(whole) // 2])
    assert report["findings"][0]["kind"] == "misattributed-wait"
    assert re.search(r"warning: only the first \d+ events .* cut off", report["err"])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (b"\x89PNG\r\n", "it is not valid JSON at byte 1"),
        (b'{"version": 1, "ops": []}', "it has no traceEvents list"),
        (b"[1, 2]", "it has no events"),
        (document([event("v8", "gc", 0, 1)]), "none of its events is a PyTorch op"),
        (b"[" * 100_000, "it nests deeper than the limit of 64"),
        (gzip.compress(b'["' + b"x" * (40 << 20)), "a value is longer than the limit of 32 MiB"),
        (gzip.compress(b"[]")[:10] + b"\xff" * 40, "the compressed data is damaged"),
        (gzip.compress(b"[]")[:10], "the compressed data is damaged or empty"),
        (gzip.compress(b""), "the compressed data is damaged or empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_gets_a_clear_error(content, reason, explain):
    report = explain(content)
    assert report["status"] == 1
    assert f"a trace is not a PyTorch profiler trace: {reason}" in report["err"]


def test_a_missing_file_is_named(tmp_path):
    assert "gone.json: No such file" in command("explain", tmp_path / "gone.json", status=1).stderr


def test_compare_ranks_what_changed(explain, tmp_path, capsys):
    explain(document(detection(kernel=1000)))
    after = tmp_path / "after.json"
    after.write_bytes(document([*detection(kernel=9000), event("cpu_op", "aten::add", 1e4, 500)]))
    assert main(["compare", str(tmp_path / "report.json"), str(after)]) == 0
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert rows[1:3] == [
        "+8 ms 1 ms 9 ms 9.0x slower 1 torchvision::roi_align",
        "+500 us 0 us 500 us new 0 to 1 aten::add",
    ]

    for content, message in [
        ('{"version": 2}', "from a newer Cliffless"),
        ('{"version": 1, "cal', "damaged report"),
    ]:
        after.write_text(content)
        assert main(["compare", str(after), str(after)]) == 1
        assert message in capsys.readouterr().err


def test_names_stay_text(explain, tmp_path):
    report = explain(document(detection(HOSTILE)), "--html", str(tmp_path / "page.html"))
    page = (tmp_path / "page.html").read_text()
    assert "\x1b" not in report["out"]
    assert "&lt;img src=x" in page
    assert "<img" not in page
    assert page.count("</script>") == 1
    assert not re.search(r"""(src|href)=["']|url\(|@import""", page)


@pytest.mark.full
def test_the_page_sorts_in_a_browser(explain, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    explain(document(detection(HOSTILE)), "--html", str(tmp_path / "page.html"))
    # The page admits no script but its own, so another page does the clicking.
    (tmp_path / "test.html").write_text("""<iframe src="page.html"></iframe><script>
        onload = () => {
          const page = frames[0].document;
          const first = () => page.querySelector("td").textContent.slice(0, 9);
          const click = () => (page.querySelectorAll("th button")[2].click(), first());
          const seen = [first(), click(), click(), page.images.length, page.title.slice(0, 9)];
          document.title = seen.join("|").replaceAll("<", "(");
        }</script>""")
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path}/user",
        "--dump-dom",
    ]
    result = subprocess.run(
        [browser, *flags, (tmp_path / "test.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    assert "<title>(img src=|aten::non|(img src=|0|Cliffless</title>" in result.stdout
