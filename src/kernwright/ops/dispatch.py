"""Calling an op from Python: its arguments, its outputs and its config."""

import functools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwright.dtypes import HostArray
from kernwright.errors import ArgumentError, Error
from kernwright.ops import tuning
from kernwright.ops.call import Call
from kernwright.ops.definition import Op, TensorSpec
from kernwright.ops.signatures import output_specs
from kernwright.runtime.array import Array, asarray, host_empty
from kernwright.runtime.devices import Device, current_default, default_device, get_device
from kernwright.tuner.space import Config

MAX_PLANS = 4096


@dataclass(frozen=True, slots=True)
class _Plan:
    """What was worked out for one kind of call, so that the next is only a look-up."""

    op: Op  # Held so that its id, which is in the key, is not reused.
    outputs: tuple[TensorSpec, ...]
    allocate: Callable[[], Any]
    config: Config
    scope: tuning.Scope | None
    store_revision: int


_plans: dict[tuple[Any, ...], _Plan] = {}


def call_op(
    op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any], out: Any, device: str | None
) -> Any:
    """Run the op with its best known config. Returns its output, or a tuple of several."""
    key: list[Any] = [id(op), len(inputs)]
    for array in inputs if out is None else (*inputs, out):
        if type(array) is not np.ndarray:
            return _call_with_any_arrays(op, inputs, attributes, out, device)
        key += array.shape, array.strides, array.dtype
    return _launch(op, inputs, attributes, out, device, key)


def call_with_config(
    op: Op, inputs: Sequence[Any], keywords: Mapping[str, Any], out: Any, device: str | None
) -> Any:
    """As `call_op`, where some keywords may be tuning parameters that the caller has chosen."""
    arrays = [_host_array(op, array) for array in inputs]
    try:
        parameters = op.default(*arrays, **keywords).keys() & keywords.keys()
    except TypeError:  # The op's `default=` takes its attributes alone.
        parameters = set()
    if not parameters:
        return call_op(op, inputs, keywords, out, device)
    attributes = {name: value for name, value in keywords.items() if name not in parameters}
    chosen = {name: keywords[name] for name in parameters}
    return _call_with_any_arrays(op, inputs, attributes, out, device, chosen)


def _call_with_any_arrays(
    op: Op,
    inputs: Sequence[Any],
    attributes: Mapping[str, Any],
    out: Any,
    device: str | None,
    chosen: Config | None = None,
) -> Any:
    given = () if out is None else tuple(out) if isinstance(out, tuple | list) else (out,)
    for array in given:
        if not isinstance(array, np.ndarray | Array):
            raise ArgumentError(f"{op.name}: out must be an array, not {type(array).__name__}")
    arrays = [_host_array(op, array) for array in (*inputs, *given)]
    resident = [array.device for array in (*inputs, *given) if isinstance(array, Array)]
    if device is None and resident:
        device = resident[0]

    key: list[Any] = [id(op), len(inputs)]
    for array in arrays:
        key += (None,) if array is None else (array.shape, array.strides, array.dtype)
    if chosen:
        key.append(tuning.canonical(chosen))
    hosts, outs = arrays[: len(inputs)], tuple(arrays[len(inputs) :])
    host_out = None if out is None else outs[0] if len(outs) == 1 else outs
    result = _launch(op, hosts, attributes, host_out, device, key, chosen)
    if out is not None:
        return given[0] if len(given) == 1 else given
    if not resident:
        return result
    if isinstance(result, tuple):
        return tuple(asarray(array, device) for array in result)
    return asarray(result, device)


def _launch(
    op: Op,
    inputs: Sequence[HostArray | None],
    attributes: Mapping[str, Any],
    out: Any,
    device_name: str | None,
    key: list[Any],
    chosen: Config | None = None,
) -> Any:
    key.append(current_default.get() if device_name is None else get_device(device_name).name)
    if attributes:
        key.append(_attributes_key(op, attributes))
    plan, scope = _plans.get(tuple(key)), tuning.current_scope.get()
    if (
        plan is None
        or plan.store_revision != tuning.store_revision
        or (scope is not None and plan.scope is not scope)
    ):
        plan, out = _make_plan(op, inputs, attributes, out, get_device(device_name), chosen)
        if len(_plans) >= MAX_PLANS:
            _plans.clear()
        _plans[tuple(key)] = plan
    elif out is None:
        out = plan.allocate()
    elif type(out) is tuple or not out.flags.writeable:
        _checked_outputs(op, out, plan.outputs)

    if device_name is None:
        op.launch(*inputs, out=out, **attributes, **plan.config)
    else:
        with default_device(device_name):
            op.launch(*inputs, out=out, **attributes, **plan.config)
    return out


def _make_plan(
    op: Op,
    inputs: Sequence[HostArray | None],
    attributes: Mapping[str, Any],
    out: Any,
    device: Device,
    chosen: Config | None,
) -> tuple[_Plan, Any]:
    specs = output_specs(op, inputs, attributes)
    allocate = _allocator(specs)
    outputs = _checked_outputs(op, allocate() if out is None else out, specs)
    call = Call(op, tuple(inputs), outputs, attributes, device)
    scope = tuning.current_scope.get()
    if chosen:
        config: Config = {**call.default_config(), **chosen}
    else:
        choice = tuning.choose_config(call, seconds=scope.seconds if scope else 0.0)
        for message in choice.warnings:
            warnings.warn(message, RuntimeWarning, stacklevel=5)
        if choice.evaluated and choice.source == "default":
            first = choice.rejected[0]
            raise Error(
                f"{op.name}: all {len(choice.rejected)} configs that were tried failed. "
                f"With {dict(first.config)}: {first.reason}"
            )
        config = choice.config
    plan = _Plan(op, specs, allocate, dict(config), scope, tuning.store_revision)
    return plan, outputs[0] if len(outputs) == 1 else outputs


def _allocator(specs: Sequence[TensorSpec]) -> Callable[[], Any]:
    if len(specs) > 1:
        return lambda: tuple(host_empty(*spec) for spec in specs)
    shape, dtype = specs[0]
    # Aligning an array takes microseconds, which a small one never earns back.
    small = math.prod(size or 1 for size in shape) <= 16384
    return functools.partial(np.empty if small else host_empty, shape, dtype)


def _checked_outputs(op: Op, out: Any, specs: Sequence[TensorSpec]) -> tuple[HostArray, ...]:
    outputs: tuple[HostArray, ...] = out if isinstance(out, tuple) else (out,)
    if len(outputs) != len(specs):
        raise ArgumentError(f"{op.name} has {len(specs)} outputs, but out holds {len(outputs)}")
    for array, spec in zip(outputs, specs, strict=True):
        if (array.shape, array.dtype) != spec:
            raise ArgumentError(
                f"{op.name}: out is {array.dtype}{list(array.shape)}, "
                f"but the result is {spec.dtype}{list(spec.shape)}"
            )
        if not array.flags.writeable:
            raise ArgumentError(f"{op.name}: out is read-only")
    return outputs


def _host_array(op: Op, value: Any) -> HostArray | None:
    if value is None:
        return None
    if isinstance(value, Array):
        return value.numpy()
    # A masked array's hidden values would be computed with as if they were real.
    if isinstance(value, np.ndarray | np.generic) and not hasattr(value, "mask"):
        return np.asarray(value)
    raise ArgumentError(
        f"{op.name} takes NumPy arrays or kw.Arrays, not {type(value).__name__}; "
        "convert it with np.asarray(x, dtype)"
    )


def _attributes_key(op: Op, attributes: Mapping[str, Any]) -> object:
    if all(type(value) in (int, float, str, bool) for value in attributes.values()):
        return repr(attributes)
    try:
        return tuning.canonical(attributes)
    except (TypeError, ValueError, RecursionError) as error:
        raise ArgumentError(f"{op.name}: the attributes are not plain data: {error}") from None
