"""Attention's kernels.

The queries are (batch, key head, group, row, channel), and so are the mask and the results. The
keys and values have no group axis. Row `i` is the query at position `past + i % tokens`, so the
heads of a group may be folded into the rows; with `lengths`, the tokens end at the last real key.
A row sees the keys from `left` before its position to `right` after it.
"""

import math
from typing import Any

import numpy as np

from kernwright import language as kw
from kernwright.runtime.kernel import kernel

MOST_ROWS = 384
# Where a running maximum starts. From -inf, a row with no key so far would compute inf - inf.
_LOWEST = float(np.finfo(np.float32).min)


@kw.func
def _scores(queries: Any, keys: Any, softcap: Any) -> Any:
    scores = kw.dot(queries, keys.T)
    return scores if softcap is None else softcap * kw.tanh(scores * (1 / softcap))


@kw.func
def _shown(mask: Any) -> Any:
    return mask if mask.dtype == kw.bool else mask != -math.inf


@kw.func
def _masked(scores: Any, mask: Any) -> Any:
    return kw.where(_shown(mask), scores if mask.dtype == kw.bool else scores + mask, -math.inf)


@kw.func
def _trimmed(mask: Any, head: Any, m: Any, start: int, stop: int) -> tuple[int, int]:
    """A range of keys without those at its ends which the mask hides from every row."""
    low, high = start, stop
    if start < stop:
        corners = _shown(mask[*head, m.start, start]) & _shown(mask[*head, m.stop - 1, stop - 1])
        if not corners:  # Where they are shown, as in a dense bias, the search is spared.
            low, high = stop, start
            for n in kw.tiles(start, stop, 1024):
                shown = kw.max(_shown(mask[*head, m, n]), axis=0)
                low = min(low, int(kw.min(kw.where(shown, n.index, stop))))
                high = max(high, int(kw.max(kw.where(shown, n.index + 1, 0))))
    return max(start, low), min(stop, high)


@kw.func
def _placed(m: Any, tokens: int, past: int, lengths: Any, b: int, keys: int) -> tuple[Any, int]:
    """The positions of some rows, and the number of keys that are not padding."""
    if lengths is None:
        return m.index % tokens + past, keys
    length = int(lengths[b])
    return m.index % tokens + (length - tokens), min(length, keys)


@kw.func
def _windowed(scores: Any, positions: Any, n: Any, left: int, right: int) -> Any:
    inside = (n.index >= (positions - left)[:, None]) & (n.index <= (positions + right)[:, None])
    return kw.where(inside, scores, -math.inf)


@kw.func
def _normalised(weighted: Any, total: Any) -> Any:
    """A row that sees no key gives zeros."""
    return kw.where((total == 0)[:, None], 0.0, weighted * (1 / total)[:, None])


@kernel
def flash_attention(
    q: kw.Tensor,
    k: kw.Tensor,
    v: kw.Tensor,
    mask: kw.Tensor,
    lengths: kw.Tensor,
    out: kw.Tensor,
    parts: kw.Tensor,
    scale: float,
    softcap: float,
    tokens: int,
    past: int,
    left: int,
    right: int,
    bm: int,
    BN: kw.Const[int],
    CAPPED: kw.Const[bool],
    STATIC_ROWS: kw.Const[bool],
    MERGED_ROWS: kw.Const[int],
) -> None:
    """With `parts`, the keys of each row are split among steps, whose results meet there."""
    _, _, width, _ = kw.static((q.shape[-1], k.shape[-1], v.shape[-1], out.shape[-1]))
    splits = 1 if parts is None else parts.shape[4]
    blocks = (None, None, None, None, kw.static(bm) if STATIC_ROWS else min(bm, MOST_ROWS))
    for b, h, split, g, m in kw.grid((*q.shape[:2], splits, *q.shape[2:4]), blocks):
        positions, length = _placed(m, tokens, past, lengths, b, k.shape[2])
        first, last = int(kw.min(positions)), int(kw.max(positions))
        start, stop = max(first - left, 0), min(last + right + 1, length)
        if mask is not None:
            start, stop = _trimmed(mask, (b, h, g), m, start, stop)
        if parts is not None:  # The clipping lets the compiler drop its range checks.
            share = (stop - start + splits - 1) // splits
            start, stop = max(start + split * share, 0), min(start + (split + 1) * share, stop)

        queries = q[b, h, g, m] * scale
        peak = kw.full((m,), _LOWEST, kw.float32)
        total = kw.zeros((m,), kw.float32)
        weighted = kw.zeros((m, width), kw.float32)
        for n in kw.tiles(start, stop, BN):
            scores = _scores(queries, k[b, h, n], softcap if CAPPED else None)
            if mask is not None:
                scores = _masked(scores, mask[b, h, g, m, n])
            if n.start < last - left or n.stop > first + right + 1:  # It crosses a diagonal.
                scores = _windowed(scores, positions, n, left, right)
            new_peak = kw.maximum(peak, kw.max(scores, axis=1))
            weights, decay = kw.exp(scores - new_peak[:, None]), kw.exp(peak - new_peak)
            total = total * decay + kw.sum(weights, axis=1)
            weighted = weighted * decay[:, None] + kw.dot(weights, v[b, h, n])
            peak = new_peak

        if parts is None:
            out[b, h, g, m] = _normalised(weighted, total)
        else:
            parts[b, h, g, m, split, :width] = weighted
            parts[b, h, g, m, split, width] = peak
            parts[b, h, g, m, split, width + 1] = total

    if parts is not None:
        for b, h, g, m in kw.grid(q.shape[:4], (None, None, None, MERGED_ROWS)):
            peaks = parts[b, h, g, m, :, width]
            decays = kw.exp(peaks - kw.max(peaks, axis=1, keepdims=True))
            total = kw.sum(parts[b, h, g, m, :, width + 1] * decays, axis=1)
            weighted = kw.sum(parts[b, h, g, m, :, :width] * decays[:, :, None], axis=1)
            out[b, h, g, m] = _normalised(weighted, total)


@kernel
def score_matrix(
    q: kw.Tensor,
    k: kw.Tensor,
    mask: kw.Tensor,
    lengths: kw.Tensor,
    out: kw.Tensor,
    scale: float,
    softcap: float,
    tokens: int,
    past: int,
    left: int,
    right: int,
    CAPPED: kw.Const[bool],
    STAGE: kw.Const[int],
) -> None:
    """The scores: at stage 0 as they are, at 1 capped, at 2 masked, and at 3 after the softmax."""
    for b, h, g, m, n in kw.grid(out.shape, (None, None, None, 24, max(out.shape[4], 1))):
        cap = softcap if CAPPED and STAGE >= 1 else None
        scores = _scores(q[b, h, g, m] * scale, k[b, h, n], cap)
        if STAGE >= 2:
            positions, length = _placed(m, tokens, past, lengths, b, k.shape[2])
            if mask is not None:
                length = min(length, mask.shape[4])
                scores = _masked(scores, kw.load(mask, (b, h, g, m, n), mask=n.index < length))
            scores = _windowed(_masked(scores, n.index < length), positions, n, left, right)
        if STAGE == 3:
            peak = kw.maximum(kw.max(scores, axis=1, keepdims=True), _LOWEST)
            weights = kw.exp(scores - peak)
            scores = _normalised(weights, kw.sum(weights, axis=1))
        out[b, h, g, m, n] = scores


@kernel
def append(past: kw.Tensor, new: kw.Tensor, present: kw.Tensor, block: int) -> None:
    """Join two caches along their positions; `past` may be None."""
    start = 0 if past is None else past.shape[2]
    if past is not None:
        for b, h, n in kw.grid(past.shape[:3], (None, None, block)):
            present[b, h, n] = past[b, h, n]
    for b, h, n in kw.grid(new.shape[:3], (None, None, block)):
        present[b, h, n + start] = new[b, h, n]
