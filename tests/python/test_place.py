"""`cliffless.place` and its command. A cost that a test needs dwarfs all others."""

import collections
import dataclasses
import json
import random
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.jit import _script, _serialization, _trace

import cliffless
from cliffless._cli import main
from support import command, python, start_lazy_device

WITH_TOY = {"PYTHONPATH": Path(__file__).with_name("programs")}
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def network():
    layers = torch.nn.Linear(6, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout()
    return torch.nn.Sequential(*layers)


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="it needs an MPS that fails")
def test_mps_is_found_and_one_that_fails_is_skipped(monkeypatch):
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    _, evidence = cliffless.place(network(), torch.rand(2, 6), seconds=0.2)
    assert (evidence.device, "mps:0" in evidence.skipped) == ("cpu", True)


def test_the_tiny_network_stays_on_the_cpu_until_the_batch_is_large():
    program = """
        import dataclasses, json, torch, toy, cliffless
        from cliffless._demo.programs import tiny_network
        torch.set_num_threads(1)
        call = tiny_network()
        model, (x,) = call.func, call.args
        placed, small = cliffless.place(model, x)
        assert torch.equal(placed(x), model(x))
        x = torch.rand(8192, 5, 10, 12)
        placed, large = cliffless.place(model, x, seconds=1)
        assert next(placed.parameters()).device.type == "toy" and placed(x).is_cpu
        assert next(model.parameters()).is_cpu
        print(json.dumps([dataclasses.asdict(small), dataclasses.asdict(large), str(small)]))
    """
    small, large, text = json.loads(
        python("-c", program, env={**WITH_TOY, "TOY_INSTANT": "1"}).stdout
    )
    assert (small["device"], large["device"], small["skipped"]) == ("cpu", "toy:0", {})
    cpu, toy = small["timings"]
    batch = toy["wins_from_batch"]
    assert 1 < batch < 8192
    assert toy["seconds_by_batch"][str(batch)] < cpu["seconds_by_batch"][str(batch)]
    assert cpu["transfer_share"] == 0 < toy["transfer_share"] < 1
    assert text.startswith("Use cpu at a batch of 1.")
    assert f"from batch {batch}" in text


def test_the_crossing_is_narrowed_from_either_side(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    class Model(torch.nn.Module):
        def forward(self, x):
            clock[0] += 1e-5 * len(x) if x.is_cpu else 0.38e-3
            return torch.zeros(1)

    for batch, winner in [(1, "cpu"), (512, "meta")]:
        monkeypatch.setattr(torch.accelerator, "synchronize", lambda device: None)
        _, evidence = cliffless.place(Model(), torch.rand(batch, 2), devices="meta")
        assert (evidence.device, evidence.timings[1].wins_from_batch) == (winner, 40)


def test_nothing_of_the_callers_changes():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = network()
            torch.nn.utils.weight_norm(self.layers[0])

        def forward(self, x):
            return self.layers(x.mul_(0.5)) + random.random() + np.random.rand()

    def state():
        tensors = [x, torch.get_rng_state(), *model.state_dict().values()]
        return [t.tolist() for t in tensors], random.getstate(), np.random.get_state()[1:3][1]

    model, x = Model(), torch.rand(3, 6)
    before = state()
    placed, evidence = cliffless.place(model, x, devices=[], seconds=0.1)
    assert state() == before
    assert (model.training, placed.training, evidence.device) == (True, True, "cpu")
    assert [t.tolist() for t in placed.state_dict().values()] == before[0][2:]
    placed(x).sum().backward()
    assert all(weight.grad is None for weight in model.parameters())


@pytest.mark.parametrize("form", ["module", "script", "trace", "frozen", "function", "export"])
def test_each_form_of_model(form):
    model, x = network().eval(), torch.rand(3, 6)
    given = {
        "module": lambda: model,
        "script": lambda: _script.script(model),
        "trace": lambda: _trace.trace(model, x),
        "frozen": lambda: torch.jit._freeze.freeze(_script.script(model)),
        "function": lambda: _trace.trace(lambda x: model.requires_grad_(False)(x), x),
        "export": lambda: torch.export.export(model, (x,)),
    }[form]()
    placed, _ = cliffless.place(given, x, seconds=0.1)
    torch.testing.assert_close(placed(x), model(x))


def test_inputs_of_any_structure_are_copied_and_moved():
    start_lazy_device()

    @dataclasses.dataclass
    class Record:
        x: torch.Tensor

    class Model(torch.nn.Module):
        def forward(self, record, mapping):
            seen.add((record.x.add_(1).device.type, mapping["y"].device.type))
            return 0

    seen, record = set(), Record(torch.zeros(2))
    mapping = collections.UserDict(y=torch.zeros(2))
    _, evidence = cliffless.place(Model(), record, mapping, devices="lazy", seconds=0.05)
    assert (evidence.batch, seen) == (2, {("cpu", "cpu"), ("lazy", "lazy")})
    assert (record.x.tolist(), mapping["y"].is_cpu) == ([0, 0], True)


def test_a_list_of_images_is_a_batch():
    start_lazy_device()

    class Detector(torch.nn.Module):
        def forward(self, images):
            assert {image.shape for image in images} == {(3, 4, 5)}
            return len(images)

    _, evidence = cliffless.place(Detector(), [torch.rand(3, 4, 5)], devices="lazy", seconds=0.2)
    assert (evidence.batch, 2 in evidence.timings[1].seconds_by_batch) == (1, True)


def test_a_device_that_fails_is_skipped_with_the_reason():
    _, evidence = cliffless.place(network(), torch.rand(3, 6), devices=["ipu"], seconds=0.1)
    assert (evidence.device, list(evidence.skipped)) == ("cpu", ["ipu"])
    assert "Skipped ipu: RuntimeError: " in str(evidence)


def test_bad_arguments():
    x = torch.rand(3, 6)
    with pytest.raises(TypeError, match="got function"):
        cliffless.place(lambda x: x, x)
    wrapped = network()
    wrapped.forward = lambda x: wrapped[0](x)
    with pytest.raises(TypeError, match="replaced by a function"):
        cliffless.place(wrapped, x)
    with pytest.raises(ValueError, match="'gpu' is no device"):
        cliffless.place(network(), x, devices=["gpu"])
    with pytest.raises(ValueError, match="seconds must be"):
        cliffless.place(network(), x, seconds=0)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        cliffless.place(network(), x.T)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = torch.nn.Linear(6, 4)
    _serialization.save(_script.script(model), "script.pt")
    torch.export.save(torch.export.export(model, (torch.rand(2, 6),)), "export.pt2")
    torch.save(model.state_dict(), "weights.pt")
    Path("cut.pt").write_bytes(Path("script.pt").read_bytes()[:200])


@pytest.mark.usefixtures("saved")
def test_the_command():
    files = ["--json", "e.json", "--plot", "e.svg"]
    words = ["place", "script.pt", "--input", "2x6", "--import", "toy", "--seconds", "1", *files]
    assert "toy:0" in command(*words, env=WITH_TOY).stdout
    evidence = json.loads(Path("e.json").read_text())
    assert (evidence["version"], evidence["device"], evidence["batch"]) == (1, "cpu", 2)
    assert "batch size" in Path("e.svg").read_text()


@pytest.mark.usefixtures("saved")
def test_an_export_brings_its_example(capsys):
    assert main(["place", "export.pt2", "--seconds", "0.1"]) == 0
    assert "at a batch of 2" in capsys.readouterr().out


@pytest.mark.usefixtures("saved")
def test_the_command_names_what_is_wrong(capsys):
    for words, cause in [
        ("missing.pt --input 2x6", "No such file"),
        ("weights.pt --input 2x6", "holds weights"),
        ("cut.pt --input 2x6", "is cut off"),
        ("script.pt", "give each argument's shape"),
        ("script.pt --input 2,6", "is not a shape"),
        ("script.pt --input 2x6:real", "is not a dtype"),
        ("script.pt --input 2x6 --device gpu", "is no device"),
        ("script.pt --input 2x6 --plot a.txt", "ends in .png"),
        ("script.pt --input 2x6 --json script.pt", "would be overwritten"),
        ("script.pt --input 2x6 --import absent", "cannot import absent"),
    ]:
        with pytest.raises(SystemExit, match="2"):
            main(["place", *words.split()])
        assert cause in capsys.readouterr().err
    assert main(["place", "script.pt", "--input", "2x7"]) == 1
    assert "cannot be multiplied" in capsys.readouterr().err
