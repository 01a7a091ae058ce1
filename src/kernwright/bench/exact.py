"""Small-integer inputs on which a sum of products has one right answer, to the last bit.

A rounding bound grows with the length of the sum, so it lets a dropped term through. Here every
term is a non-zero integer. Along the summed axis come positive terms, then their negatives, and
among those a few negative terms with no partner, which make the result. The running sum climbs,
falls, and reaches the result only at the last term: no dropped term or tail can go unseen.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from kernwright import dtypes
from kernwright.dtypes import HostArray
from kernwright.ops.call import Call
from kernwright.ops.slabs import slab_indices, slabs_of
from kernwright.runtime.array import host_empty
from kernwright.tuner.space import Config

# float32 holds every integer up to this, so sums that stay within it never round.
_EXACT_IN_FLOAT32 = 1 << 24
# Below the last consecutive integer, or a result that is off by one could round back to itself.
_LARGEST_RESULT = {dtypes.bfloat16: 255, dtypes.float16: 2047, dtypes.float32: 32767}
_LARGEST_PAIRED_FACTOR = 3
_LARGEST_UNPAIRED_FACTOR = 64
# The paired part of an operand repeats a few vectors, so that a gigabyte fills at copying speed.
_PROTOTYPES = 31
_PROTOTYPE_ELEMENTS = 1 << 22


@dataclass(frozen=True, slots=True)
class ExactProblem:
    """A call on small integers, and the only output that is right for it."""

    call: Call
    expected: HostArray


@dataclass(frozen=True, slots=True)
class _Layout:
    """Where the terms of one sum stand."""

    length: int
    pairs: tuple[tuple[slice, slice], ...]
    """Runs of positive terms, each with the run that cancels it."""
    unpaired: tuple[int, ...]
    varied: int
    """How many terms of each run may be larger than 1."""


def exact_problem(call: Call, seed: int = 0) -> ExactProblem | None:
    """A problem of the same shapes and dtypes, or None where the op is no sum of float products."""
    op, attributes, output = call.op, call.attributes, call.outputs[0]
    factors = [x for x in call.inputs[:2] if x is not None and dtypes.is_float(x.dtype)]
    if op.summed_axes is None or len(factors) != 2 or len(call.outputs) != 1:
        return None
    axes = op.summed_axes(*call.inputs, **attributes)
    length = factors[0].shape[axes[0]]
    if not dtypes.is_float(output.dtype) or length * output.size == 0:
        return None

    limit = _LARGEST_RESULT[output.dtype]
    layout = _lay_out(length, limit)
    largest = min(math.isqrt(limit // len(layout.unpaired)), _LARGEST_UNPAIRED_FACTOR)
    random = np.random.default_rng(seed)
    # Both operands carry these, so they cancel unless a kernel pairs the wrong positions.
    signs = _signs(random, (length,))
    negated = -signs
    for positive, _ in layout.pairs:
        negated[positive] = signs[positive]
    operands = [
        _operand(like, axis, layout, position_signs, largest, random)
        for like, axis, position_signs in zip(factors, axes, (signs, negated), strict=True)
    ]

    rest = [None if x is None else np.ones_like(x) for x in call.inputs[2:]]
    # The pairs cancel, so the reference needs only the unpaired terms.
    terms = [np.take(x, layout.unpaired, axis) for x, axis in zip(operands, axes, strict=True)]
    expected = np.empty(output.shape, output.dtype)
    short = replace(call, inputs=(*(operands if rest else terms), *rest), outputs=(expected,))
    for _, slab in slabs_of(short):
        result = np.asarray(op.reference(*slab.inputs, **attributes)[0])
        if not (np.all(np.abs(result) <= limit) and np.array_equal(result, np.rint(result))):
            return None  # The op goes on to scale the sum, and that may round.
        slab.outputs[0][...] = result
    return ExactProblem(replace(call, inputs=(*operands, *rest)), expected)


def check_exactly(problem: ExactProblem, config: Config) -> str | None:
    """Launch a config on the problem, and say what is wrong with its output, if anything."""
    (output,) = problem.call.outputs
    # Poison the output, or a candidate that writes nothing inherits the last one's answer.
    output.fill(np.nan)
    problem.call.launch(config)
    # Comparing bits is many times faster for 16-bit floats; only +0 and -0 need the values.
    bits = f"u{output.itemsize}"
    first, count = None, 0
    for index in slab_indices(output.shape):
        got, expected = np.asarray(output[index]), np.asarray(problem.expected[index])
        if np.array_equal(got.view(bits), expected.view(bits)):
            continue
        differs = np.asarray(got != expected)
        count += int(np.count_nonzero(differs))
        if count and first is None:
            within = np.unravel_index(int(np.argmax(differs)), got.shape)
            first = tuple(int(i) + part.start for i, part in zip(within, index, strict=True))
    if first is None:
        return None
    return (
        f"on small integers, where the result is exact, {count:,} of "
        f"{output.size:,} elements differ; at {list(first)} it gave {float(output[first]):g} "
        f"for {float(problem.expected[first]):g}"
    )


def _lay_out(length: int, limit: int) -> _Layout:
    unpaired_count = min(length, 4 + length % 2)
    pair_count = (length - unpaired_count) // 2
    room = _EXACT_IN_FLOAT32 - limit
    # Past about 33 million terms no integers are exact in every order. Several shorter climbs
    # keep them exact for any kernel that sums contiguous or evenly strided parts.
    longest = room if pair_count <= room else room // 4
    pairs, unpaired, start = [], [], 0
    for done in range(0, pair_count, longest):
        run = min(longest, pair_count - done)
        partner = start + run
        if done == 0 and run % 2 == 0:
            # An odd distance, or dropping one lane of every vector would drop whole pairs.
            unpaired.append(partner)
            partner += 1
        pairs.append((slice(start, start + run), slice(partner, partner + run)))
        start = partner + run
    unpaired.extend(range(start, length))
    spare = room - pair_count if pair_count <= room else 0
    return _Layout(length, tuple(pairs), tuple(unpaired), spare // (_LARGEST_PAIRED_FACTOR**2 - 1))


def _signs(random: np.random.Generator, shape: tuple[int, ...]) -> HostArray:
    signs: HostArray = random.integers(0, 2, shape, np.int8) * np.int8(2) - np.int8(1)
    return signs


def _operand(
    like: HostArray,
    axis: int,
    layout: _Layout,
    position_signs: HostArray,
    largest: int,
    random: np.random.Generator,
) -> HostArray:
    """One factor. Each vector along `axis` has a sign and unpaired terms of its own."""
    axis %= like.ndim
    outer, inner = math.prod(like.shape[:axis]), math.prod(like.shape[axis + 1 :])
    count = max(1, min(_PROTOTYPES, outer * inner, _PROTOTYPE_ELEMENTS // layout.length))
    prototypes = np.ones((count, layout.length), np.int8)
    for positive, negative in layout.pairs:
        varied = prototypes[:, positive][:, : layout.varied]
        varied[...] = random.integers(1, _LARGEST_PAIRED_FACTOR + 1, varied.shape, np.int8)
        prototypes[:, negative] = prototypes[:, positive]
    prototype_signs = _signs(random, (count,))
    prototypes *= position_signs
    prototypes *= prototype_signs[:, None]

    operand: HostArray = host_empty(like.shape, like.dtype)
    vectors = operand.reshape(outer, layout.length, inner)
    chosen = random.integers(0, count, (outer, inner))
    _spread(prototypes.astype(like.dtype), chosen, vectors)
    vector_signs = prototype_signs[chosen]
    for position in layout.unpaired:
        magnitudes = random.integers(1, largest + 1, (outer, inner), np.int8)
        vectors[:, position, :] = magnitudes * vector_signs * position_signs[position]
    return operand


def _spread(prototypes: HostArray, chosen: HostArray, vectors: HostArray) -> None:
    """Set `vectors[i, :, j]` to `prototypes[chosen[i, j]]`."""
    # Any mode but the default one writes straight to `out`, with no buffer of the same size.
    if vectors.shape[2] == 1:
        np.take(prototypes, chosen[:, 0], axis=0, out=vectors[:, :, 0], mode="clip")
        return
    columns = np.ascontiguousarray(prototypes.T)
    for matrix, choices in zip(vectors, chosen, strict=True):
        np.take(columns, choices, axis=1, out=matrix, mode="clip")
