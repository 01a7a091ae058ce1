"""Torch tensors and DLPack arrays in kernels and in `kw.asarray`."""

import gc
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kernwright as kw
from kernwright import dtypes


@pytest.fixture
def torch(require):
    return require("torch")


@kw.kernel
def copy(x: kw.Tensor, out: kw.Tensor):
    out[...] = x[...]


class Producer:
    """An array of some other library, which has nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **request):
        return self.array.__dlpack__(**request)


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("name", dtypes.BY_NAME)
@pytest.mark.parametrize("wrap", [lambda x: x, Producer, OldProducer])
def test_every_dtype_is_shared_both_ways_with_any_strides(torch, name, wrap):
    whole = (torch.arange(48) % 5).to(getattr(torch, name)).reshape(6, 8)
    for tensor in (whole, whole.T[1:, ::2], whole[2].expand(3, 8), whole[1, 1]):
        array = kw.asarray(wrap(tensor))
        assert array.dtype == dtypes.BY_NAME[name]
        assert array.numpy().ctypes.data == tensor.data_ptr()
        assert array.numpy().astype(np.float32).tolist() == tensor.float().tolist()
        if wrap is not OldProducer:  # Its arrays are read-only, which torch cannot express.
            back = torch.from_dlpack(array)
            assert (back.dtype, back.data_ptr()) == (tensor.dtype, tensor.data_ptr())
            assert back.tolist() == tensor.tolist()


@pytest.mark.parametrize("wrap", [lambda x: x, Producer])
def test_a_view_keeps_its_tensor_alive(torch, wrap):
    array = kw.asarray(wrap(torch.full((1 << 20,), 3, dtype=torch.bfloat16)))
    gc.collect()
    assert (array.numpy() == 3).all()


@pytest.mark.parametrize("device", ["cpu", "interpreter"])
def test_a_kernel_writes_in_place_and_tells_autograd(torch, device):
    x, out = torch.arange(6.0).reshape(2, 3), torch.zeros(3, 2, dtype=torch.bfloat16).T
    for launches in (1, 2):
        copy(x, out, device=device)
        assert (x._version, out._version) == (0, launches)
    assert out.tolist() == x.tolist()
    loss = (torch.ones(2, 3, requires_grad=True) * x).sum()
    copy(out, x, device=device)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_tensors_in_a_tuple(torch):
    @kw.kernel
    def split(x: kw.Tensor, parts: tuple[kw.Tensor, ...]):
        for i in range(len(parts)):
            parts[i][:] = x[i, :]

    parts = [torch.zeros(3), np.zeros(3, np.float32)]
    split(Producer(np.arange(6, dtype=np.float32).reshape(2, 3)), parts)
    assert [part.tolist() for part in parts] == [[0, 1, 2], [3, 4, 5]]
    assert parts[0]._version == 1


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_parameters_work_where_no_gradient_is_wanted(torch, name):
    weight, out = torch.nn.Parameter(torch.ones(3, dtype=getattr(torch, name))), torch.zeros(3)
    with pytest.raises(kw.Error, match=r"copy: x requires a gradient.*no_grad"):
        copy(weight, out)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            out = torch.zeros(3)
            copy(weight, out)
            assert out.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda torch: torch.ones(3, device="meta"), "device meta"),
        (lambda torch: torch.ones(3).to_sparse(), "to_dense"),
        (lambda torch: torch.ones(3, dtype=torch.bfloat16).to_sparse(), "to_dense"),
        (lambda torch: torch.ones(3, dtype=torch.float64), "torch.float64"),
        (lambda torch: torch.ones(3, dtype=torch.complex64).conj(), "torch.complex64"),
        (lambda torch: torch.ones(3, dtype=torch.complex64).conj().imag, "resolve_neg"),
        (lambda torch: torch._neg_view(torch.ones(3, dtype=torch.bfloat16)), "resolve_neg"),
        (lambda torch: Producer(torch.ones(3, dtype=torch.float64)), "float64"),
        (lambda torch: Producer(torch.ones(3).to(torch.float8_e5m2)), "DLPack cannot share"),
        (lambda torch: Producer(torch.ones(3, device="meta")), "DLPack cannot share"),
    ],
)
def test_what_cannot_be_shared_is_refused(torch, make, message):
    with pytest.raises(kw.Error, match=f"copy: x .*{message}"):
        copy(make(torch), np.zeros(3, np.float32))


def test_bfloat16_passes_through_dlpack_without_torch():
    x = np.arange(5).astype(kw.bfloat16)
    assert_array_equal(kw.asarray(Producer(kw.asarray(x))).numpy(), x, strict=True)


def test_torch_is_never_imported():
    code = (
        "import sys, kernwright as kw; kw.ops.gelu(kw.empty(3)); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
