"""A model's time: that of each of its cases, times the nodes that the case stands for."""

from collections.abc import Sequence

from kernwright.bench.results import CaseResult, ModelResult, PeerTotal, Total
from kernwright.manifests.records import Manifest


def total_models(
    manifests: Sequence[Manifest], cases: Sequence[CaseResult]
) -> tuple[ModelResult, ...]:
    results = []
    for manifest in manifests:
        if (model := manifest.model) is None:
            continue
        own = [case for case in cases if case.file == manifest.file and case.status == "ok"]
        ops = {op: _total([x for x in own if x.op == op]) for op in sorted({x.op for x in own})}
        ops = dict(sorted(ops.items(), key=lambda item: -(item[1].seconds or 0)))
        results.append(
            ModelResult(manifest.file, model.axes, model.nodes, _total(own), ops, model.left_out)
        )
    return tuple(results)


def _total(cases: Sequence[CaseResult]) -> Total:
    peers = {}
    for name in sorted({name for case in cases for name in case.peers}):
        ran = [case for case in cases if name in case.peers]
        seconds = sum(case.count * case.peers[name].seconds for case in ran)
        peers[name] = PeerTotal(_nodes(ran), seconds, seconds / _seconds(ran))
    return Total(_nodes(cases), _seconds(cases) or None, peers)


def _nodes(cases: Sequence[CaseResult]) -> int:
    return sum(case.count for case in cases)


def _seconds(cases: Sequence[CaseResult]) -> float:
    return sum(case.count * (case.seconds or 0.0) for case in cases)
