import csv
import io
from pathlib import Path

import polars
import pytest

from kernwright.errors import ArgumentError
from kernwright.tables.kernel_table import KernelRow, encode_table, table_suffix


def read_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode(), newline="")))


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@SUM(A1)", "\t=x", "\r=x", "  =x"])
def test_a_formula_is_text_in_csv_and_untouched_in_parquet(name):
    rows = [KernelRow(kernel_name=name)]
    assert read_csv(encode_table(rows, ".csv"))[0]["kernel_name"] == f"'{name}"
    assert polars.read_parquet(encode_table(rows, ".parquet"))["kernel_name"][0] == name


def test_cells_survive_and_unknown_ones_are_empty():
    name = 'a, "b"\nc=d é'
    (row,) = read_csv(encode_table([KernelRow(kernel_name=name, gpu_time_duration_ms=0.5)], ".csv"))
    assert (row["kernel_name"], row["gpu_time_duration_ms"], row["M"]) == (name, "0.5", "")


def test_an_empty_table_keeps_its_columns_and_their_types():
    schema = polars.read_parquet(encode_table([], ".parquet")).schema
    assert list(schema)[:4] == ["source", "gpu", "model", "kernel_family"]
    assert schema["kernel_family"] == polars.String
    assert schema["held_out"] == polars.Boolean
    assert schema["K"] == polars.Int64
    assert schema["gpu_time_duration_ms"] == polars.Float64


def test_the_name_gives_the_format():
    assert table_suffix(Path("OUT.CSV")) == ".csv"
    with pytest.raises(ArgumentError, match=r"\.csv or \.parquet"):
        table_suffix(Path("out.xlsx"))
