import numpy as np
import pytest

import kernwright as kw
from kernwright.ops.interop import any_arrays
from kernwright.runtime.devices import get_device


@pytest.fixture
def torch(require):
    return require("torch")


@any_arrays
def first_and_sum(tensors, scale=1, dtype=None, out=None, device=None):
    assert all(x.ndim == 1 and type(x) is np.ndarray for x in tensors)
    total = np.multiply(sum(tensors), scale, out=out, dtype=dtype)
    return tensors[0].copy(), total, get_device(device).name


@kw.op("test.Halves", reference=lambda x: np.split(x, 2), outputs=[((2,), "float32")] * 2)
def halves(x, *, out):
    out[0][...], out[1][...] = np.split(x, 2)


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16"])
def test_torch_comes_back_where_torch_went_in(torch, name):
    x = torch.linspace(-3, 3, 24).reshape(4, 6).to(getattr(torch, name)).T
    expected = torch.nn.functional.gelu(x.float()).to(x.dtype)
    torch.testing.assert_close(kw.ops.gelu(x), expected)
    torch.testing.assert_close(kw.ops.run("com.microsoft.Gelu", [x])[0], expected)
    out = torch.empty_like(x)
    assert kw.ops.gelu(x, out=out) is out
    torch.testing.assert_close(out, expected)
    assert (x._version, out._version) == (0, 1)


def test_lists_keywords_scalars_and_dtypes(torch):
    tensors = [np.ones(2, np.float32), torch.ones(2), kw.asarray(np.ones(2, np.float32))]
    first, total, _ = first_and_sum(tensors=tensors, scale=2.0, dtype=torch.float16)
    assert (first.dtype, total.dtype, total.tolist()) == (torch.float32, torch.float16, [6, 6])


def test_an_arrays_device_is_the_default():
    x = kw.asarray(np.ones(2, np.float32), device="interpreter")
    first, _, device = first_and_sum([x])
    assert first.device == device == "interpreter"
    first, _, device = first_and_sum([x], device="cpu")
    assert first.device == device == get_device().name == "cpu"


def test_a_users_op_with_several_outputs(torch):
    x = torch.arange(4.0)
    assert [half.tolist() for half in halves(x)] == [[0, 1], [2, 3]]
    assert all(isinstance(half, torch.Tensor) for half in halves(x))
    out = [torch.zeros(2), np.zeros(2, np.float32)]
    first, second = halves(x.numpy(), out=out)
    assert first is out[0] and second is out[1] and first._version == 1
    with pytest.raises(kw.Error, match="not None"):
        halves(x, out=(out[0], None))


@pytest.mark.parametrize(
    ("tensors", "kind"), [([[1.0, 2.0]], "list"), (["x"], "str"), ([np.ma.ones(2)], "MaskedArray")]
)
def test_what_is_no_array_is_named(tensors, kind):
    with pytest.raises(kw.Error, match=f"first_and_sum: tensors must be a .* not {kind}"):
        first_and_sum(tensors)


@pytest.mark.parametrize("make", [np.array, lambda values: kw.asarray(np.float32(values))])
def test_an_array_for_an_option_is_named(make):
    x, option = np.ones((1, 1, 2, 2), np.float32), make([2, 2])
    with pytest.raises(kw.Error, match="add: alpha cannot be an array"):
        kw.ops.add(x, x, alpha=option)
    with pytest.raises(kw.Error, match="is_causal cannot be an array"):
        kw.ops.scaled_dot_product_attention(x, x, x, None, 0.0, option)
    with pytest.raises(kw.Error, match="normalized_shape cannot be an array"):
        kw.ops.layer_norm(x, [option])


def test_a_functions_own_mistake_is_not_blamed_on_its_arguments():
    with pytest.raises(AttributeError):
        any_arrays(lambda x: x.missing)([1.0])
    with pytest.raises(ValueError, match="ambiguous"):
        any_arrays(lambda x: bool(x))(np.ones(2))
