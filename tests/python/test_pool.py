import pytest
import torch

import cliffless
from support import linux_only, python

MIB = 1 << 20


def block(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8)


def test_blocks_are_reused_until_the_pool_is_emptied():
    cliffless.enable()
    address = block(40).data_ptr()
    assert cliffless.pool_usage().kept >= 40 * MIB
    assert block(40).data_ptr() == address
    cliffless.empty_pool()
    assert cliffless.pool_usage().kept == 0


def test_the_cap_holds_and_the_pool_can_be_off():
    cliffless.enable(pool="8M")
    block(40)
    assert cliffless.pool_usage().kept == cliffless.pool_usage().cap == 8 * MIB
    cliffless.enable(pool=False)
    before = cliffless.pool_usage().live
    held = block(40)
    assert (cliffless.pool_usage().live, cliffless.pool_usage().kept) == (before, 0)
    del held


def test_tensors_outlive_a_switch_in_either_direction():
    early = torch.ones(MIB)
    with cliffless.enabled():
        late = early + 1
        live = cliffless.pool_usage().live
        early.resize_(2 * MIB)
        del early
    assert late.sum() == 2 * MIB
    del late
    assert cliffless.pool_usage().live == live - 4 * MIB
    assert cliffless.pool_usage().kept == 0


def test_an_impossible_request_raises_stocks_error():
    with cliffless.enabled(), pytest.raises(RuntimeError, match="DefaultCPUAllocator"):
        block(1 << 40)


@linux_only
def test_kept_memory_goes_back_before_an_allocation_fails():
    program = """
        import resource, torch, cliffless
        cliffless.enable(pool="2G")
        blocks = [torch.empty(100 << 20, dtype=torch.uint8) for _ in range(9)]
        del blocks[::2]
        # Made first, so that only tensors' data is allocated under the limit.
        small = [torch.empty(0, dtype=torch.uint8) for _ in range(2000)]
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (20 << 20), resource.RLIM_INFINITY))
        for tensor in small:
            tensor.resize_(32 << 10)
        print(cliffless.pool_usage().kept)
    """
    assert python("-c", program).stdout == "0\n"


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        cliffless.reset_stats()
        result = torch.conv1d(torch.full((300, 4, 30), float(index)), torch.ones(5, 4, 3))
        return result, len(cliffless.stats())


def test_forked_loader_workers_compute_and_allocate():
    with cliffless.enabled():
        Samples()[0]
        loader = torch.utils.data.DataLoader(
            Samples(), num_workers=2, multiprocessing_context="fork"
        )
        assert [(float(x.mean()), int(rows)) for x, rows in loader] == [
            (12.0 * i, 1) for i in range(4)
        ]
