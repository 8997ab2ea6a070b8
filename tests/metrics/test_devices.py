"""Choosing a device, batching on it, and the precision that scorers keep."""

import pytest
import torch

from cxr_tasks.core.errors import SetupError
from cxr_tasks.metrics import devices
from cxr_tasks.metrics.core import Runtime
from support.pretend_gpu import CUDA, PretendGpu

CPU = torch.device("cpu")
LENGTHS = (30, 100, 70, 90, 10)


def results_of(forward, device=CPU, model=None):
    sequences = {str(place): [1] * length for place, length in enumerate(LENGTHS)}
    done = devices.Batcher(model or torch.nn.Identity(), forward, device, "Test").run(sequences)
    return tuple(result for _, result in sorted(done))


def test_an_unusable_device_is_named():
    with pytest.raises(SetupError, match="device 'cuda:99'"):
        devices.choose(Runtime("cuda:99"))


def test_a_full_gpu_is_not_unusable(monkeypatch):
    def full(*_, **__):
        raise RuntimeError("CUDA error: out of memory")

    monkeypatch.setattr(torch, "empty", full)
    assert devices.choose(Runtime("cuda:0")) == CUDA


def test_batches_shrink_when_memory_runs_out(caplog):
    def forward(token_ids, mask):
        if len(token_ids) > 2:
            raise RuntimeError("CUDA error: out of memory")
        return (token_ids * mask).sum(dim=1).tolist()

    assert results_of(forward) == LENGTHS
    assert "halving the batch" in caplog.text


def test_the_model_and_the_rest_of_the_work_move_to_the_cpu(caplog):
    model = torch.nn.Embedding.from_pretrained(torch.ones(2, 1))

    def forward(token_ids, mask):
        if mask.is_cuda and mask.shape != (1, 100):
            raise torch.OutOfMemoryError
        return (model(token_ids)[..., 0] * mask).sum(dim=1).tolist()

    with PretendGpu() as gpu:
        assert results_of(forward, CUDA, model) == LENGTHS
    assert gpu.operations and "moving to the CPU" in caplog.text


@pytest.mark.parametrize("mistake", [torch.Tensor.numpy, lambda tensor: tensor + torch.ones(2)])
def test_the_pretended_gpu_finds_mistakes(mistake):
    with PretendGpu(), pytest.raises(AssertionError):
        mistake(torch.ones(2).to(CUDA) * 2)


@pytest.mark.parametrize(("setting", "value"), [("allow_tf32", True), ("fp32_precision", "tf32")])
def test_tf32_and_autocast_are_off_while_scoring(setting, value):
    matmul = torch.backends.cuda.matmul

    def forward(token_ids, mask):
        return [(getattr(matmul, setting), (mask.float() @ mask.float().T).dtype)] * len(mask)

    try:
        setattr(matmul, setting, value)
        with torch.autocast("cpu"):
            ((during, dtype),) = set(results_of(forward))
        assert (during != value, dtype, getattr(matmul, setting)) == (True, torch.float32, value)
    finally:
        torch.set_float32_matmul_precision("highest")
