"""`cliffless doctor` and `diagnose`. A cost that a test needs dwarfs all others."""

import functools
import json
import re
import signal
import textwrap
import time
from pathlib import Path

import pytest
import torch

import cliffless
from cliffless._bench.workloads import prepared
from cliffless._cli import main
from cliffless._doctor.equivalents import equivalents
from support import command, distance, linux_only, python, start
from test_bench import CANONICAL

PROGRAMS = Path(__file__).with_name("programs")
WITH_TOY = {"PYTHONPATH": PROGRAMS}


@pytest.fixture
def doctor(tmp_path):
    """Runs a file of programs/, or a text, and returns the report with what was printed."""

    def run(program, *options, **settings):
        script = PROGRAMS / program if program.endswith(".py") else tmp_path / "program.py"
        if not program.endswith(".py"):
            script.write_text("import torch\n" + textwrap.dedent(program).lstrip())
        settings["env"] = {**WITH_TOY, **settings.get("env", {})}
        result = command("doctor", "--json", tmp_path / "report.json", *options, script, **settings)
        report = json.loads((tmp_path / "report.json").read_text())
        assert not [note for note in report["notes"] if "not recorded" in note]
        return {**report, "text": " ".join(result.stdout.split())}

    return run


def finding(report, kind, op=None, among=3):
    first = report["findings"][:among]
    matches = [f for f in first if f["kind"] == kind and op in (None, f["op"])]
    assert matches, report["text"]
    return matches[0]


def source_at(where):
    file, line = where.rsplit(":", 1)
    return Path(file).read_text().splitlines()[int(line) - 1]


def test_pytorchs_profiler_blames_nonzero_for_the_detection_report():
    program = """
        import detection, torch
        detection.detect()
        with torch.profiler.profile() as profile:
            detection.detect()
        print(max(profile.key_averages(), key=lambda row: row.self_cpu_time_total).key)
    """
    assert python("-c", program, env=WITH_TOY).stdout.split() == ["aten::nonzero"]


@pytest.mark.parametrize("events", ["", "1"], ids=["drained", "timeline"])
def test_we_blame_roi_align_for_it(events, doctor, tmp_path):
    report = doctor(
        "detection.py", "--no-replay", "--trace", tmp_path / "t.json", env={"TOY_EVENTS": events}
    )
    wait = finding(report, "misattributed-wait", "torchvision::roi_align", among=1)
    assert "roi_align(features" in source_at(wait["where"])
    assert "aten::nonzero at" in wait["evidence"]
    assert wait["shapes"] == "float32[1x128x100x100], float32[500x5]"
    assert ("Overlap between host and device is lost" in report["text"]) == (not events)

    assert main(["explain", str(tmp_path / "t.json"), "--json", str(tmp_path / "again.json")]) == 0
    again = json.loads((tmp_path / "again.json").read_text())
    totals = [sum(op["device_seconds"] for op in r["ops"]) for r in (report, again)]
    assert totals[0] == pytest.approx(totals[1], rel=1e-3)
    assert again["calls"][0]["op"] == "torchvision::roi_align"


def test_the_conv1d_report_names_the_back_end_and_a_measured_gain(doctor):
    slow = finding(
        doctor("conv1d.py", "--fail-on", "transfer,slow-kernel", status=3),
        "slow-kernel",
        "aten::conv1d",
    )
    assert "NNPACK" in slow["evidence"] or "slow_conv" in slow["evidence"]
    assert "cliffless run" in slow["fix"]
    assert "torch.conv1d" in source_at(slow["where"])


def test_the_tiny_model_report(doctor):
    assert "CPU" in finding(doctor("tiny_model.py", "--no-replay"), "too-small-for-device")["fix"]


def test_the_batch_norm_report_is_a_wrong_result(doctor):
    report = doctor("batch_norm.py", "--verify", "--no-replay", env={"TOY_VIEWS": "misread"})
    wrong = finding(report, "wrong-result", "aten::batch_norm", among=1)
    assert "offset 787500" in wrong["shapes"]
    assert "view" in wrong["evidence"]


@pytest.mark.parametrize("events", ["", "1"], ids=["drained", "timeline"])
def test_and_after_its_fix_a_hidden_copy(events, doctor):
    report = doctor("batch_norm.py", "--verify", "--no-replay", env={"TOY_EVENTS": events})
    assert (
        "only a storage offset 10 times, 284 MB"
        in finding(report, "hidden-copy", "aten::batch_norm")["evidence"]
    )
    assert "wrong-result" not in report["text"]


def test_the_warp_report_lists_each_fallback(doctor):
    report = doctor("warp.py", "--no-replay")
    for op in ("aten::grid_sampler_3d", "aten::upsample_bicubic2d"):
        assert "for the CPU 3 times" in finding(report, "cpu-fallback", op)["evidence"]
        assert "cliffless run" in finding(report, "cpu-fallback", op)["fix"]
    assert report["text"].count("cpu-fallback") == 2
    assert "at best" not in report["text"]


def test_syncs_transfers_and_fallbacks_on_a_device_with_a_queue(doctor):
    syncing = """
        import toy
        x = torch.ones(1).to("toy")
        for _ in range(3000):
            x.item()
    """
    assert (
        "3000 times"
        in finding(doctor(syncing, "--no-replay"), "host-sync", "aten::item")["evidence"]
    )
    moving = """
        import toy
        x = torch.empty(4_000_000)
        for _ in range(50):
            y = x.to("toy")
        y[:1000].cumsum(0)
    """
    report = doctor(moving, "--no-replay")
    assert "50 transfers to the device, of 800 MB" in finding(report, "transfer")["evidence"]
    assert "1 time" in finding(report, "cpu-fallback", "aten::cumsum", among=8)["evidence"]


def test_an_op_without_a_kernel_of_ours_is_held_against_the_limit(doctor):
    report = doctor(
        "x = torch.arange(1, 1_000_000, dtype=torch.int32)\ny = x.flip(0)\n"
        "for _ in range(10): x.gcd(y)"
    )
    assert "that this machine needs" in finding(report, "slow-kernel", "aten::gcd")["evidence"]


def test_other_ways_to_write_a_call_are_replayed(doctor):
    program = """
        torch.set_num_threads(1)
        a = torch.randint(9, (400, 400))
        weights = [torch.rand(64, requires_grad=True) for _ in range(500)]
        for weight in weights:
            weight.grad = torch.rand(64)
        optimizer = torch.optim.Adam(weights)
        for _ in range(10):
            a.mm(a)
            optimizer.step()
    """
    report = doctor(program)
    product = finding(report, "better-call", "aten::mm", among=8)
    assert "`.double()`" in product["fix"]
    assert source_at(product["where"]).strip() == "a.mm(a)"
    step = finding(report, "better-call", "Adam.step", among=8)
    assert "torch.optim.Adam(..., fused=True)" in step["fix"]
    assert source_at(step["where"]).strip() == "optimizer.step()"
    assert re.search(r"`cliffless run` gains .* by replays", report["text"])
    assert "at best" not in report["text"]


def test_an_equivalent_must_give_the_same_result():
    def advice(op, **arguments):
        return " ".join(other.advice for other in equivalents(op, arguments))

    aten, x = torch.ops.aten, torch.zeros(5, 3)
    put = {"self": x, "values": torch.rand(4, 3), "accumulate": True}
    assert "x.index_add_(0, index, values)" in advice(
        aten.index_put_.default, **put, indices=[torch.tensor([0, 1, 1, 4])]
    )
    assert advice(aten.index_put_.default, **put, indices=[torch.tensor([0, 1, 1, -1])]) == ""
    assert not x.any()
    small, large = torch.full((2, 2), 3), torch.full((2, 2), 2**30 + 1)
    assert ".double()" in advice(aten.mm.default, self=small, mat2=small)
    assert advice(aten.mm.default, self=large, mat2=large) == ""
    assert "channels_last" in advice(aten.relu.default, self=torch.rand(2, 3, 4, 4))


def test_a_model_of_tiny_ops_is_bound_by_the_host():
    net = torch.nn.Sequential(*(torch.nn.LayerNorm(16) for _ in range(50)))
    with cliffless.diagnose(replay=False) as report, torch.no_grad():
        for _ in range(300):
            net(torch.ones(1, 16))
    (bound,) = (f for f in report.findings if f.kind == "host-bound")
    assert (bound.op, "--graph" in bound.fix) == ("aten::layer_norm", True)


def test_the_cpus_own_16_bit_kernels_are_verified():
    x, grid = torch.randn(1, 2, 600, 600).half(), (2 * torch.rand(1, 40, 40, 2) - 1).half()
    sample = functools.partial(torch.nn.functional.grid_sample, align_corners=False)
    with cliffless.diagnose(verify=True, replay=False) as report:
        result = sample(x, grid)
    is_wrong = not distance(result, sample(x.double(), grid.double())) <= 0.05
    fixes = [f.fix for f in report.findings if f.kind == "wrong-result"]
    assert ["`.float()`" in fix for fix in fixes] == [True] * is_wrong


@pytest.mark.parametrize("context", ["None", "'fork'", "'spawn'"])
def test_a_slow_loader_and_the_ops_in_its_workers(context, doctor):
    program = f"""
        import time
        class Slow:
            def __len__(self):
                return 12
            def __getitem__(self, index):
                time.sleep(0.05)
                return torch.rand(200_000).sort().values
        if __name__ == "__main__":
            options = dict(num_workers=1, multiprocessing_context={context}) if {context} else {{}}
            for batch in torch.utils.data.DataLoader(Slow(), **options):
                batch.sum()
    """
    report = doctor(program, "--no-replay")
    bound = finding(report, "input-bound")
    assert "DataLoader(" in source_at(bound["where"])
    assert "aten::sort at" in bound["evidence"]
    (sort,) = (call for call in report["calls"] if call["op"] == "aten::sort")
    assert (sort["calls"], sort["in_worker"]) == (12, context != "None")


def test_a_healthy_program_gets_nothing_found(doctor):
    program = """
        torch.set_num_threads(1)  # threads stall each other on a busy machine
        layer, x = torch.nn.Linear(160, 160), torch.rand(160, 160)
        for _ in range(2000):
            layer(x).relu().sum().backward()
        print("done")
    """
    report = doctor(program, "--verify", "--fail-on", "wrong-result,grad-enabled", "--no-replay")
    assert report["text"].startswith("done nothing found")
    assert report["findings"] == []


STUCK = """
    x = torch.rand(6000, 6000, dtype=torch.float64)
    print("ready", flush=True)
    x.matrix_power(2**60 - 1)
"""


def test_a_timeout_names_the_op_that_was_running(doctor):
    report = doctor(STUCK, "--timeout", "12", "--no-replay", status=124)
    assert "stopped after 12 s. aten::matrix_power had been running for" in report["text"]
    assert "matrix_power" in source_at(report["last_ops"][0]["where"])


def test_so_does_an_interrupt():
    with start(
        "-m", "cliffless", "doctor", "--no-replay", "-c", "import torch\n" + textwrap.dedent(STUCK)
    ) as process:
        assert process.stdout.readline() == "ready\n"
        time.sleep(1)  # for the op to start
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=100)
    assert process.returncode == 130
    assert "interrupted.\naten::matrix_power had been running" in out


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("x.mm(x)", 1, "ended with status 1. aten::mm raised an error"),
        (
            "import os, time; time.sleep(1.5); os.abort()",
            134,
            "killed: Aborted. aten::ones was the last op",
        ),
    ],
)
def test_the_report_survives_the_programs_end(ending, status, words, doctor):
    assert words in doctor(f"x = torch.ones(2, 3)\n{ending}", "--no-replay", status=status)["text"]


def test_the_window_and_the_tables(doctor):
    program = """
        import time
        model = torch.nn.Sequential(torch.nn.Sequential(torch.nn.Linear(8, 4)))
        torch.zeros(5).cumsum(0)
        time.sleep(4)
        model(torch.ones(3, 8)).sum().backward()
    """
    report = doctor(program, "--skip", "3.5", "--by", "module", "--no-replay")
    assert "aten::cumsum" not in [op["name"] for op in report["ops"]]
    assert "Sequential.0.0" in report["text"]
    # A backward op is charged to its forward op's line and module.
    (product,) = (call for call in report["calls"] if call["op"] == "aten::mm")
    assert "model(torch.ones" in source_at(product["where"])
    directions = {call["op"]: call["backward"] for call in report["calls"]}
    assert (directions["aten::linear"], directions["aten::mm"]) == (False, True)
    assert next(m["calls"] for m in report["modules"] if m["name"] == "Sequential.0.0") > 2


@linux_only
def test_memory_stays_bounded_whatever_the_shapes():
    """bench/doctor.py runs ten million ops."""
    program = """
        import resource, torch, cliffless
        x = torch.empty(40_000)
        with cliffless.diagnose(replay=False) as report:
            for size in range(len(x)):
                if size == 10_000:
                    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                x[:size].view(1, size).t()
            grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        assert grown < 30_000 and len(report.data["calls"]) < 2000, grown
        assert sum(call["calls"] for call in report.data["calls"]) >= 120_000
    """
    python("-c", program)


def test_diagnose_records_its_block_even_after_an_error(tmp_path):
    layer, x = torch.nn.Linear(64, 64), torch.rand(8, 64)
    with pytest.raises(KeyError), cliffless.diagnose(replay=False) as report:  # noqa: PT012
        with pytest.raises(RuntimeError, match="recorded already"), cliffless.diagnose():
            pass
        with pytest.raises(RuntimeError, match="not ready"):
            str(report)
        for _ in range(500):
            layer(x)
        raise KeyError
    x.sin()
    assert {call["op"]: call["calls"] for call in report.data["calls"]} == {"aten::linear": 500}
    (unused,) = (f for f in report.findings if f.kind == "grad-enabled")
    assert "layer(x)" in source_at(unused.where)
    assert "inference_mode" in str(report)
    report.save_json(tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_text())["version"] == 1


def test_denormal_inputs_are_noticed():
    x = torch.full((500, 500), 1e-41)
    with cliffless.diagnose(replay=False) as report:
        for _ in range(200):
            x * 0.5
    assert "denormal" in str(report)


def test_every_op_of_ours_counts_as_covered():
    for text in CANONICAL:
        with prepared(text) as work, cliffless.diagnose(replay=False) as report:
            work.call()
        in_part = re.search("indexing|^solve|^recurrent|unfused", text)
        assert report.data["summary"]["covered_seconds"] > 0 or in_part, text


def test_special_tensors_and_threads_pass_through_a_verified_recording():
    from concurrent.futures import ThreadPoolExecutor

    x = torch.randn(40, 40)
    with cliffless.diagnose(verify=True, replay=False) as report:
        x.to_sparse().mm(x).floor().add_(1e4).softmax(0)
        torch.func.vmap(torch.func.grad(lambda row: row.sin().sum()))(x)
        torch.compile(lambda t: t.cos() + 1, backend="aot_eager")(x)
        torch.nested.nested_tensor([x[:3], x], layout=torch.jagged).relu()
        torch.cat([x.to("meta")] * 40).exp()
        with torch.autocast("cpu"):
            torch.nn.functional.dropout(x @ x).half().exp().sum()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda _: x.t().tan(), range(300)))
    assert not [f for f in report.findings if f.kind == "wrong-result"]
    assert not [note for note in report.data["notes"] if note.startswith("warning")]
    assert sum(call["calls"] for call in report.data["calls"] if call["op"] == "aten::tan") == 300


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--fail-on", "slow", "x.py"], "'slow' is not `any` or one of wrong-result,"),
        (["--skip", "-1", "x.py"], "invalid seconds value"),
        (["--html", "/no/such/folder/r.html", "x.py"], "cannot write /no/such/folder/r.html"),
        (["--json", "x.py", "x.py"], "would be overwritten"),
        ([], "name a program"),
    ],
)
def test_a_bad_command_line_is_refused_before_the_run(words, message, capsys):
    with pytest.raises(SystemExit):
        main(["doctor", *words])
    assert message in capsys.readouterr().err


@linux_only
def test_a_program_without_ops_gets_a_warning():
    assert "no PyTorch op was recorded" in command("doctor", "--", "true").stderr
