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


def op(name, start, duration, *sizes):
    shapes = {"Input Dims": sizes, "Input type": ["float"] * len(sizes)} if sizes else {}
    return event("cpu_op", name, start, duration, **shapes)


def launched(
    number, host, device, call="cudaLaunchKernel", work=("kernel", "k"), runtime="cuda_runtime"
):
    return [
        event(runtime, call, *host, correlation=number),
        event(*work, *device, pid=0, correlation=number, bytes=64),
    ]


def copied(number, host, device, direction):
    return launched(number, host, device, "cudaMemcpyAsync", ("gpu_memcpy", f"Memcpy {direction}"))


def true_times(report):
    return {call["op"]: call["true_seconds"] * 1e6 for call in report["calls"]}


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def test_a_launch_that_blocks_is_a_wait_with_its_shares(explain):
    events = [op("aten::softmax", 0, 9), *launched(1, (1, 5), (10, 6000))]
    events += [op("aten::mm", 10, 9), *launched(2, (11, 5), (6010, 4000))]
    events += [op("aten::add", 20, 10_000), *launched(3, (25, 9990), (10_020, 5))]
    report = explain(document(events))
    assert true_times(report)["aten::add"] == pytest.approx(15)
    assert "60% of its wait on aten::softmax" in report["findings"][0]["evidence"]


def test_a_copy_may_wait_for_work_from_before_the_trace(explain):
    events = [op("aten::copy_", 0, 90_010), *copied(1, (5, 90_000), (90_000, 4), "HtoD")]
    report = explain(
        document([*events, op("aten::mm", 90_020, 9), *launched(2, (90_021, 5), (90_030, 500))])
    )
    assert true_times(report)["aten::copy_"] == pytest.approx(11)
    assert kinds(report) == []
    assert "queued before the trace began" in report["notes"][0]


@pytest.mark.parametrize("has_kernel", [True, False])
def test_only_a_round_trip_without_a_kernel_is_a_fallback(has_kernel, explain):
    events = [
        op("aten::ctc_loss", 0, 600),
        *copied(1, (5, 10), (8, 2), "DtoH"),
        *copied(2, (50, 10), (55, 2), "HtoD"),
    ]
    events += launched(3, (70, 5), (80, 400)) * has_kernel
    assert ("cpu-fallback" in kinds(explain(document(events)))) != has_kernel


@pytest.mark.parametrize(("kernel", "expected"), [(12, ["host-bound"]), (99, [])])
def test_a_device_that_idles_while_the_host_launches(kernel, expected, explain):
    events = []
    for t in range(0, 10_000, 100):
        events += [op("aten::addmm", t, 60), *launched(t + 1, (t + 50, 5), (t + 58, kernel))]
    report = explain(document(events))
    assert kinds(report) == expected
    assert all("CUDA graphs" in finding["fix"] for finding in report["findings"])


def test_a_replayed_graph_has_the_names_of_its_kernels(explain):
    events = [
        op("aten::slice", 0, 2),
        event("cuda_runtime", "cudaGraphLaunch", 5, 40, correlation=1),
    ]
    for i, name in enumerate(["void moe::gemm<float>(float*, int)", "triton_fused_0"]):
        events.append(event("kernel", name, 50 + 100 * i, 100, pid=0, correlation=1))
    assert device_times(explain(document(events))) == pytest.approx(
        {"moe::gemm<float>": 100, "triton_fused_0": 100}
    )


@pytest.mark.parametrize(
    ("scopes", "name"),
    [
        (
            [op("record_param_comms", 0, 50), event("user_annotation", "nccl:all_reduce", 2, 40)],
            "nccl:all_reduce",
        ),
        (
            [event("cpu_op", "record_param_comms", 0, 50, **{"Collective name": "allreduce"})],
            "c10d::allreduce",
        ),
    ],
)
def test_a_collective_has_its_name_and_costs_what_is_not_overlapped(scopes, name, explain):
    events = [
        *scopes,
        *launched(1, (5, 5), (100, 9000)),
        op("aten::mm", 60, 9),
        *launched(2, (61, 5), (100, 2000)),
    ]
    report = explain(document(events))
    (found,) = report["findings"]
    assert (found["op"], found["seconds"]) == (name, pytest.approx(7000e-6))
    assert "Overlap the communication" in found["fix"]
    assert "The run took 9.1 ms: ops overlap" in " ".join(report["out"].split())


@pytest.mark.parametrize(
    "runtime", ["cuda_driver", "xpu_runtime", "mtia_runtime", "privateuse1_driver"]
)
def test_each_runtime_is_read_and_what_is_skipped_is_noted(runtime, explain):
    events = [op("aten::mm", 0, 9), *launched(1, (1, 5), (10, 70), runtime=runtime)]
    report = explain(
        document([*events, event("mtia_insight", "x", 0, 5), event("cuda_sync", "x", 0, 5)])
    )
    assert device_times(report) == pytest.approx({"aten::mm": 70})
    assert report["notes"] == ["Events of these kinds were skipped: mtia_insight (1)."]


def test_ops_on_a_device_promise_no_gain_on_the_cpu(explain):
    for sign in (op("aten::cudnn_convolution", 1, 5), launched(1, (1, 5), (0, 0))[0]):
        report = explain(document([op("aten::convolution", 0, 9), sign, op("aten::mm", 10, 900)]))
        assert report["summary"]["covered_seconds"] == 0
        assert "gain" not in report["out"]


def test_asking_for_cudnn_shows_no_device(explain):
    report = explain(
        document(
            [
                op("aten::gru", 0, 900),
                op("aten::cudnn_is_acceptable", 1, 1),
                op("aten::addmm", 5, 800),
            ]
        )
    )
    assert (report["calls"][0]["device"], report["notes"]) == ("cpu", [])


def test_a_slow_sync_without_a_timeline_names_its_suspects(explain):
    events = []
    for t in range(0, 300_000, 100_000):
        events += [op("aten::conv2d", t, 20, [9, 9, 99, 99]), op("aten::item", t + 30, 5)]
        events += [op("aten::conv2d", t + 40, 20, [9, 9, 99, 99]), op("aten::item", t + 70, 5)]
        events += [
            op("aten::conv2d", t + 80, 20, [9, 9, 99, 99]),
            op("aten::view", t + 101, 2, [10**6]),
        ]
        events += [
            op("aten::index_add", t + 110, 20, [500]),
            op("aten::where", t + 139, 90_002, [1000]),
            op("aten::nonzero", t + 140, 90_000, [1000]),
        ]
    report = explain(document(events))
    (wait,) = report["findings"]
    assert (wait["kind"], wait["op"]) == ("misattributed-wait", "aten::index_add")
    assert wait["evidence"].endswith("first: aten::index_add.")
    assert "cliffless run" not in report["out"]
    assert (
        explain(document([op("aten::nonzero", t, 90_000, [10**7]) for t in (0, 10**5, 10**6)]))[
            "findings"
        ]
        == []
    )


def test_a_line_is_the_users_and_a_backward_op_is_marked(explain):
    frames = [
        "train.py(7): main",
        "transformers/trainer.py(90): train",
        "contextlib.py(81): inner",
        "jinja2/a.py(1): f",
    ]
    events = [event("python_function", frame, i, 100 - 2 * i) for i, frame in enumerate(frames)]
    events += [
        op("autograd::engine::evaluate_function: MmBackward0", 10, 50),
        op("aten::mm", 20, 20),
    ]
    report = explain(document(events))
    assert [(call["where"], call["backward"]) for call in report["calls"]] == [("train.py:7", True)]
    assert "aten::mm (backward)" in report["out"]


def test_the_doctor_explains_a_trace_whose_names_stay_text(tmp_path, capsys):
    trace = tmp_path / "a\x1b[2J\n.json"
    trace.write_bytes(document([op("aten::add\n1. forged", 0, 9)]))
    assert main(["doctor", "--top", "3", str(trace), "--by", "shape"]) == 0
    printed = "".join(capsys.readouterr())
    assert "aten::add?1. forged" in printed
    assert "a?[2J?.json" in printed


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
    assert "app/<wbr>detect.py:12" in page
    assert page.count("</script>") == 1
    assert not re.search(r"""(src|href)=["']|url\(|@import""", page)


def test_the_page_sets_code_as_code(explain, tmp_path):
    explain(document([op("aten::mm", 0, 900)]), "--html", str(tmp_path / "page.html"))
    page = (tmp_path / "page.html").read_text()
    assert "<code>cliffless run</code>" in page
    assert "`" not in page.partition("<script>")[0]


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
