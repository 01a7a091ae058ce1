"""Reading one case. Whatever is wrong with it stays within its record."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from kernwright.errors import Error, InputError
from kernwright.files.names import suggestion
from kernwright.manifests import metrics
from kernwright.manifests.records import PRESETS, BrokenCase, Case, Metric, Tensor
from kernwright.manifests.references import References
from kernwright.manifests.schema import BenchSchema, CaseSchema, MetricSchema, convert
from kernwright.manifests.tensors import read_tensor
from kernwright.tuner.space import Space, Value, as_value


@dataclasses.dataclass(frozen=True, slots=True)
class FileContext:
    """What a case takes from the file that it is in."""

    file: str
    op: str
    tunable_space: Mapping[str, tuple[Value, ...]]
    references: References


def read_case(raw: Any, number: int, context: FileContext) -> Case | BrokenCase:
    """`number` counts from 1, and names a case that has no name."""
    fields = raw if isinstance(raw, dict) else {}
    given_name, preset, bench = fields.get("name"), fields.get("preset"), fields.get("bench")
    name = str(given_name) if isinstance(given_name, str | int) else ""
    name = name or f"case-{number}"
    try:
        return _read_case(raw, name, context)
    except Error as error:
        return BrokenCase(
            context.file,
            name,
            context.op,
            str(error),
            preset if isinstance(preset, str) else None,
            isinstance(bench, dict) and bench.get("primary") is True,
            fields.get("provenance"),
        )


def read_tunable_space(raw: Mapping[str, Any]) -> dict[str, tuple[Value, ...]]:
    try:
        listed = {k: map(_tunable, v if isinstance(v, list) else [v]) for k, v in raw.items()}
        return dict(Space(listed).values)
    except Error as error:
        raise InputError(f"tunableSpace: {error}") from None


def _tunable(value: Any) -> Any:
    """A size may be spelled 64.0 or "64", and a kernel needs the integer."""
    spelled = isinstance(value, str | float) and re.fullmatch(r"(-?\d{1,15})(\.0*)?", str(value))
    return int(spelled[1]) if spelled else value


def _read_case(raw: Any, name: str, context: FileContext) -> Case:
    warnings: list[str] = []
    given = convert(context.references.expand(raw), CaseSchema, "", warnings)
    bench = convert(given.bench, BenchSchema, "bench", warnings)
    preset = given.preset.strip().lower() if given.preset else None
    if preset is not None and preset not in PRESETS:
        warnings.append(f"unknown preset {preset!r:.40}{suggestion(preset, PRESETS)}")

    inputs = tuple(
        read_tensor(key, tensor, is_input=True, warnings=warnings)
        for key, tensor in given.inputs.items()
    )
    outputs = tuple(
        _with_tolerances(read_tensor(key, tensor, is_input=False, warnings=warnings), given)
        for key, tensor in given.outputs.items()
    )
    shapes = {tensor.name: tensor.shape for tensor in inputs + outputs}
    declared = _read_metrics(bench, given.attrs | given.vars, shapes, warnings)
    return Case(
        file=context.file,
        name=str(given.name or name),
        op=given.op or context.op,
        inputs=inputs,
        outputs=outputs,
        attributes=given.attrs,
        preset=preset,
        primary=bench.primary,
        provenance=given.provenance,
        metrics=declared,
        tunables={key: as_value(key, _tunable(value)) for key, value in given.tunables.items()},
        tunable_space={**context.tunable_space, **read_tunable_space(given.tunable_space)},
        skip_gpu=_skip_reason(given.skip_gpu),
        warnings=tuple(warnings),
    )


def _with_tolerances(output: Tensor, case: CaseSchema) -> Tensor:
    """A case's tolerances serve the outputs that have none of their own."""
    if output.tolerance is None:
        output = dataclasses.replace(output, tolerance=case.tolerance)
    if output.relative_tolerance is None:
        output = dataclasses.replace(output, relative_tolerance=case.rel_tolerance)
    return output


def _read_metrics(
    bench: BenchSchema,
    args: Mapping[str, Any],
    shapes: Mapping[str, tuple[int, ...]],
    warnings: list[str],
) -> tuple[Metric, ...]:
    found = []
    for index, raw in enumerate(bench.metrics):
        given = convert(raw, MetricSchema, f"bench.metrics[{index}]", warnings)
        kind, expression = given.type.lower(), str(given.value)
        if kind not in ("gflops", "bandwidth"):
            warnings.append(f"ignored the metric {kind!r:.40}; the types are gflops and bandwidth")
            continue
        try:
            value = metrics.evaluate(expression, args, shapes)
        except InputError as error:
            raise InputError(f"the {kind} metric {expression!r:.120}: {error}") from None
        found.append(Metric("gflops" if kind == "gflops" else "bandwidth", expression, value))
    return tuple(found)


def _skip_reason(raw: Any) -> str | None:
    reason = raw.get("reason", True) if isinstance(raw, dict) else raw
    if not reason:
        return None
    return reason if isinstance(reason, str) else "the manifest marks it skipGpu"
