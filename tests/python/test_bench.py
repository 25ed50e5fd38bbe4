"""`cliffless bench` and `cliffless tune`."""

import json
import re
from pathlib import Path

import pytest

import cliffless
from cliffless import _core
from cliffless._bench.race import race
from cliffless._bench.workloads import BUILDERS, prepared
from cliffless._cli import main
from cliffless._coverage import functions
from support import command, start

CONV = "x=2x8x9x9 w=8x8x3x3 stride=2x1 padding=1x0 dilation=1x2 groups=1"
POOL = "x=2x3x8x8 window=3x2 stride=2x1 padding=1x0"
CANONICAL = [
    f"conv f32 {CONV} bias layout=sliced threads=1 no_onednn no_nnpack",
    f"conv f64 {CONV} transposed output_padding=1x0 layout=expanded w_layout=strided threads=2",
    f"conv_backward_input f16 {CONV} layout=channels_last grad_layout=contiguous threads=2",
    f"conv_backward_weight bf16 {CONV} bias layout=strided grad_layout=sliced threads=2",
    "matmul f32 a=5x7 b=7x9 addend a_layout=rows b_layout=columns threads=2 low_precision",
    "matmul f64 a=2x5x7 b=2x7x9 a_layout=strided b_layout=rows threads=2",
    "batch_norm f32 x=4x3x8 training layout=sliced threads=2",
    "batch_norm_backward f32 x=4x3x8 layout=contiguous grad_layout=strided grad_input threads=2",
    "affine_grid f32 grid=2x5x6x2 threads=2",
    "grid_sample f32 x=2x3x8x8 size=5x6 mode=bicubic padding=border align_corners "
    "layout=channels_last grid_layout=expanded threads=2",
    "warp_affine f32 x=2x3x8x8 size=5x6 mode=nearest padding=zeros layout=contiguous threads=2",
    "grid_sample_backward f32 x=2x3x4x8x8 size=3x5x6 mode=bilinear padding=zeros layout=contiguous "
    "grad_layout=sliced grad_grid threads=2",
    "resize u8 x=2x3x8x8 size=5x6 mode=cubic antialias layout=channels_last threads=2",
    "resize_backward f32 x=2x3x8 size=19 mode=linear align_corners layout=contiguous "
    "grad_layout=strided threads=2",
    "avg_pool f32 x=2x3x8x8 size=3x5 layout=sliced threads=2",
    f"avg_pool_backward f32 {POOL} ceil_mode layout=contiguous grad_layout=expanded threads=2",
    f"max_pool bf16 {POOL} dilation=1x2 layout=channels_last threads=2",
    f"max_pool_backward f32 {POOL} layout=contiguous grad_layout=contiguous threads=2",
    "roi_align f32 x=2x3x8x8 boxes=5 size=2x3 sampling_ratio=0 layout=channels_last threads=2",
    "roi_align_backward f64 x=2x3x8x8 boxes=5 size=2x3 sampling_ratio=2 layout=contiguous "
    "threads=2",
    "nms f32 boxes=50 threads=2",
    "nonzero i16 x=9x5 layout=expanded threads=2",
    "masked_select i64 x=4x9x5 mask=9 dim=1 layout=contiguous mask_layout=strided threads=2 "
    "indexing",
    "cat f32 size=100x90x3 dim=2 pieces=3 layout=contiguous threads=2",
    "copy f32 size=3x4000 a=1x2 a_dtype=u8 threads=2",
    "activation f32 function=silu size=10000 a=1 threads=2",
    "elementwise f32 function=div size=4000x3 a=2x1 b=0x1 threads=2",
    "elementwise i32 function=where size=90x100 a=2x1 a_layout=sliced b=1x2 if=1x0 threads=2",
    "extremum u8 function=min x=2x3x2000 dim=1 layout=channels_last threads=2",
    "reduce bf16 function=var x=8x3x2000 dim=0x2 layout=contiguous threads=2",
    "gather f32 x=2x9x2000 dim=1 count=3 layout=sliced index_layout=contiguous threads=2",
    "gather f32 x=900x20 dim=0 count=700 layout=contiguous index_layout=expanded indexing "
    "threads=2",
    "max_pool f32 x=2x3x30x30 adaptive=7x4 layout=contiguous threads=2",
    "reduce f32 function=norm x=8x3000 dim=1 layout=contiguous order=other threads=2",
    "normalize f32 function=softmax x=9x5x300 dim=1 layout=sliced threads=2",
    "normalize f32 function=layer_norm_backward x=900x20 dim=1 layout=contiguous weight threads=2",
    "scan u8 function=cumsum x=90x200 dim=0 layout=contiguous to=i64 threads=2",
    "sort f32 function=topk x=90x200 dim=1 layout=contiguous k=5 threads=2",
    "unique i64 x=5000x2 inverse threads=2",
    "search f32 function=right x=90x200 list=33 layout=strided threads=2",
    "histogram f32 x=90x200 bins=64 layout=contiguous threads=2",
    "random f32 function=normal count=20000 words=2 pairs threads=2",
    "scatter f32 function=amax y=50x40 dim=0 count=600 layout=contiguous source_layout=contiguous "
    "slices threads=2 in_place",
    "rearrange f32 function=reflect x=2x3x40x50 y=2x3x43x54 layout=contiguous threads=2",
    "rearrange f32 function=unfold x=2x3x40x50 y=2x3x3x3x20x25 layout=contiguous threads=2",
    "attention f32 q=2x4x30x16 v=2x2x50x16 layout=tokens mask=keys threads=2",
    "attention_backward bf16 q=1x2x40x16 v=1x2x40x16 layout=contiguous causal threads=2",
    "recurrent f32 function=gru y=9x2x20 threads=2",
    "layer f32 x=9x40 w=24x40 shift residual changing_weights threads=2",
    f"layer f32 {CONV} scale shift activation threads=2",
    "distance f32 a=1x90x20 b=1x70x20 order=1 threads=2",
    "solve f64 function=solve count=1000 order=3 columns=2 threads=2",
]
QUICK = ["bench", "--seconds", "0.01"]
SMALL = "conv x=1x8x9x9 w=8x8x3x3"


def test_every_op_can_be_raced():
    assert set(BUILDERS) == set(_core.algorithms()) == {text.split()[0] for text in CANONICAL}


@pytest.mark.parametrize("text", CANONICAL)
def test_a_logged_problem_string_makes_the_same_problem(text):
    with prepared(text) as workload:
        result = race(workload, 0.001)
    assert result.problem == text
    assert result.floor > 0
    assert any(entry.times for entry in result.entries[1:])


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("elementwise", "size=9000"),
        ("activation", "size=9000"),
        ("reduce", "x=90x100 dim=1"),
        ("extremum", "x=90x100 dim=1"),
        ("normalize", "x=90x100 dim=1"),
        ("scan", "x=90x100 dim=1"),
        ("sort", "x=90x100 dim=1"),
        ("search", "x=9000 list=9"),
        ("random", "count=9000"),
        ("scatter", "y=90x100 dim=0 count=100 slices"),
        ("rearrange", "x=2x4x40x40"),
        ("solve", "count=1000"),
    ],
)
def test_every_function_has_a_workload(op, words):
    for function in functions(op):
        dtype = "f16" if function in ("clamp", "square") else "f32"
        mixed = "a_dtype=u8" if function in ("add", "mul", "div") else ""
        with prepared(f"{op} {dtype} function={function} {words} {mixed}") as workload:
            cliffless.reset_stats()
            with cliffless.enabled():
                workload.call()
        assert any(f"function={function} " in row.problem for row in cliffless.stats()), function


def test_the_table_has_time_ratio_and_share(capsys):
    assert main([*QUICK, *SMALL.split()]) == 0
    out = capsys.readouterr().out
    assert re.search(r"stock +[\d.]+ ms +1\.00x +\d+%", out)
    assert re.search(r"winograd_6x6 +[\d.]+ ms +[\d.]+x +\d+%", out)
    assert "pointwise not run: the kernel has more than one tap" in out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bad_line_is_named_and_the_others_run(encoding, tmp_path, capsys):
    file = tmp_path / "my problems.txt"
    lines = ["# a comment", SMALL, "", "conv x=1x8x9x9", "matmul\ta=4x5 b=5x6  # last"]
    file.write_bytes("\r\n".join(lines).encode(encoding))
    assert main([*QUICK, str(file)]) == 1
    out, err = capsys.readouterr()
    assert out.count("limit:") == 2
    assert "my problems.txt:4: conv needs a value for w" in err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("convolve x=1", "unknown op 'convolve'; the ops are activation,"),
        (f"{SMALL} pad=1", "conv has no setting 'pad'"),
        (f"{SMALL} stride=0", "stride=0 has a value below 1"),
        (f"{SMALL} layout=nhwc", "layout=nhwc is not one of contiguous, channels_last"),
        ("conv x=1,8,9,9 w=8x8x3x3", "x=1,8,9,9 is not a number, or sizes such as"),
        ("matmul a=4x5 b=6x7", "cannot be multiplied"),
        ("max_pool u8 x=4x3x8x8 window=2", "the dtype is not a floating-point one"),
    ],
)
def test_a_bad_problem_names_its_cause(text, message, capsys):
    assert main([*QUICK, text]) == 1
    assert message in capsys.readouterr().err


def test_a_missing_file_is_named(capsys):
    with pytest.raises(SystemExit):
        main([*QUICK, "nothing.txt"])
    assert "cannot read nothing.txt: No such file" in capsys.readouterr().err


def test_stock_is_not_run_where_it_would_exhaust_memory():
    with prepared("conv f64 x=1x1x131x400000 w=1x1x131x131") as workload:
        stock = race(workload, 0.001).entries[0]
    assert (stock.skipped, stock.times) == ("too much memory", [])


def test_tune_stores_plans_from_a_single_call(tmp_path):
    program = """
    import sys, torch
    layer = torch.nn.BatchNorm1d(8, momentum=0.5)
    layer(torch.conv1d(torch.ones(640, 4, 30), torch.ones(8, 4, 3)))
    print(round(layer.running_mean[0].item()))
    sys.exit(3)
    """
    env = {"CLIFFLESS_PLANS": tmp_path / "plans.json"}
    result = command("tune", "-c", program, env=env, status=3)
    assert result.stdout == "6\n"
    assert f"2 new plans in {tmp_path}" in result.stderr
    (profile,) = json.loads((tmp_path / "plans.json").read_text())["profiles"]
    assert sorted(plan["problem"].split()[0] for plan in profile["plans"]) == ["batch_norm", "conv"]
    assert (
        command("run", "--verbose", "-c", program, env=env, status=3).stderr.count("(stored)") == 2
    )


def test_tune_names_a_missing_command():
    assert "cannot run 'no-such'" in command("tune", "--", "no-such", status=127).stderr


@pytest.mark.ci
def test_the_sweep_draws_problems_of_every_op():
    words = ["-m", "bench.sweep", "--count", "1", "--mode", "deterministic", "--all"]
    with start(*words, cwd=Path(__file__).parents[2]) as process:
        out, err = process.communicate(timeout=600)
    assert "Traceback" not in err  # its status depends on times
    assert set(re.findall(r"x +[\d.]+ ms +\w+ +(\w+)", out)) == set(_core.algorithms()) - {"layer"}
