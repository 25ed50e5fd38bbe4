import os
import random
import tempfile
import uuid

# Before anything reads them: tests neither follow the user's settings nor touch the user's plans.
for name in (
    "CLIFFLESS",
    "CLIFFLESS_EXCLUDE",
    "CLIFFLESS_GPU",
    "CLIFFLESS_POOL",
    "CLIFFLESS_VERBOSE",
):
    os.environ.pop(name, None)
# Test processes run side by side, and threads that spin would starve them.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
_plans = tempfile.TemporaryDirectory()
os.environ["CLIFFLESS_PLANS"] = os.path.join(_plans.name, "plans.json")

import pytest  # noqa: E402
import torch  # noqa: E402

import cliffless  # noqa: E402

SEED = int(os.environ.get("CLIFFLESS_TEST_SEED", "1"))


def pytest_report_header():
    return f"torch {torch.__version__}, CLIFFLESS_TEST_SEED={SEED}"


@pytest.fixture(autouse=True)
def _clean_state(monkeypatch):
    cliffless.enable()  # builds the adapter, which the tests' child processes then find
    cliffless.disable()
    cliffless.reset_stats()
    # Nor do those find the plans of earlier tests.
    monkeypatch.setenv("CLIFFLESS_PLANS", os.path.join(_plans.name, f"{uuid.uuid4()}.json"))
    random.seed(SEED)
    torch.manual_seed(SEED)
    yield
    cliffless.disable()
