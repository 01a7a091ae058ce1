"""Attention in float64, a block of rows at a time, and the error that float32 may add to it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwright.dtypes import HostArray
from kernwright.ops.library.attention.arguments import Attributes, Inputs, check_lengths, outputs
from kernwright.ops.library.attention.heads import by_heads

_BLOCK_SCORES = 1 << 18
_UNIT = 2.0**-24


@dataclass(frozen=True, slots=True)
class _Block:
    """Some rows of one head."""

    index: tuple[int, int, slice]
    queries: HostArray
    """Scaled."""
    keys: HostArray
    values: HostArray
    stages: tuple[HostArray, HostArray, HostArray, HostArray]
    """The scores as they are, capped, masked, and after the softmax."""
    result: HostArray


def _present(inputs: Inputs, given: Attributes) -> Iterator[HostArray]:
    for past, new in ((inputs.past_key, inputs.k), (inputs.past_value, inputs.v)):
        new = by_heads(new, given.kv_num_heads)
        yield new if past is None else np.concatenate((past, new), axis=2)


def _bias(
    inputs: Inputs, given: Attributes, index: tuple[int, int, slice], shape: Any
) -> HostArray:
    """What is added to some rows of the scores, whose whole shape is given."""
    batch, _, rows = index
    first, length = 0 if inputs.past_key is None else inputs.past_key.shape[2], shape[3]
    if inputs.lengths is not None:
        length = int(inputs.lengths[batch])
        first = length - shape[2]
    keys, positions = np.arange(shape[3]), first + np.arange(shape[2])[rows, None]
    left, right = given.window
    visible = (keys >= positions - left) & (keys <= positions + right) & (keys < length)
    bias = np.zeros(visible.shape)
    if inputs.mask is not None:
        width = inputs.mask.shape[-1]
        mask = np.broadcast_to(inputs.mask, (*shape[:3], width))[index]
        bias[:, :width] = np.where(mask, 0.0, -np.inf) if mask.dtype == bool else mask
        bias[:, width:] = -np.inf
    return np.where(visible, bias, -np.inf)


def _blocks(inputs: Inputs, given: Attributes) -> Iterator[_Block]:
    q, (k, v) = by_heads(inputs.q, given.q_num_heads), _present(inputs, given)
    shape = (*q.shape[:3], k.shape[2])
    if inputs.lengths is not None:
        check_lengths(inputs.lengths, k.shape[2])
    height = max(16, _BLOCK_SCORES // max(k.shape[2], 1))
    for batch, head in np.ndindex(q.shape[:2]):
        keys, values = (x[batch, head * k.shape[1] // q.shape[1]].astype(float) for x in (k, v))
        if inputs.lengths is not None:  # Padding may hold anything.
            values[inputs.lengths[batch] :] = 0
        for start in range(0, q.shape[2], height):
            index = (batch, head, slice(start, start + height))
            queries = q[index].astype(float) * given.scale_for(q.shape[3])
            scores = queries @ keys.T
            capped = given.softcap * np.tanh(scores / given.softcap) if given.softcap else scores
            bias = _bias(inputs, given, index, shape)
            masked = np.where(bias == -np.inf, -np.inf, capped + bias)
            weights = np.exp(masked - masked.max(axis=1, keepdims=True, initial=-1e300))
            total = weights.sum(axis=1, keepdims=True)
            weights /= np.where(total == 0, 1, total)
            result = np.where(total == 0, 0, weights @ values)
            yield _Block(index, queries, keys, values, (scores, capped, masked, weights), result)


def reference(*arrays: Any, **attributes: Any) -> list[HostArray]:
    inputs, given = Inputs(*arrays), Attributes(**attributes)
    results = [np.zeros(spec.shape) for spec in outputs(*arrays, **attributes)]
    for result, cache in zip(results[1:3], _present(inputs, given), strict=False):
        result[...] = cache
    with np.errstate(all="ignore"):
        for block in _blocks(inputs, given):
            by_heads(results[0], given.q_num_heads)[block.index] = block.result
            if len(results) == 4:
                results[3][block.index] = block.stages[given.qk_matmul_output_mode]
    return results


def bound(*arrays: Any, **attributes: Any) -> list[HostArray | float]:
    """An error in a score is a relative error in its weight. Both sums then err as MatMul's do."""
    inputs, given = Inputs(*arrays), Attributes(**attributes)
    specs, mode = outputs(*arrays, **attributes), given.qk_matmul_output_mode
    of_y, of_scores = np.zeros(specs[0].shape), np.zeros(specs[3].shape) if specs[3:] else 0.0
    with np.errstate(all="ignore"):
        for block in _blocks(inputs, given):
            (keys, size), (_, _, masked, weights) = block.keys.shape, block.stages
            in_scores = np.abs(block.queries) @ np.abs(block.keys.T) * (12 + math.sqrt(size))
            in_scores = np.nan_to_num(in_scores, posinf=0) + given.softcap
            in_scores = _UNIT * (in_scores + 2 * np.abs(np.nan_to_num(masked, neginf=0)))
            summing = _UNIT * (16 + math.sqrt(keys))
            in_weights = weights * (np.expm1(np.minimum(in_scores, 50)) + summing) + 2.0**-125
            in_total = in_weights.sum(axis=1, keepdims=True) + _UNIT * min(keys, 256)
            error = in_weights @ np.abs(block.values) + in_total * np.abs(block.result)
            by_heads(of_y, given.q_num_heads)[block.index] = error
            if isinstance(of_scores, np.ndarray):
                of_scores[block.index] = in_weights + in_total * weights if mode == 3 else in_scores
    bounds: list[HostArray | float] = [of_y, 0.0, 0.0, of_scores]
    return bounds[: len(specs)]
