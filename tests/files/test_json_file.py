import gzip
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernwright.errors import InputError
from kernwright.files.json_file import read_json_object

VALUE = {"op": "a | b // c", "cases": [{"name": "größe ✓", "shape": [1, 2, 3]}, {"x": "[1,]"}]}
TEXT = json.dumps(VALUE, indent=2, ensure_ascii=False) + "\n"


def each_line(template, text=TEXT):
    return "".join(template.format(n=n, line=line) for n, line in enumerate(text.splitlines(), 1))


def read(folder, content, **options):
    path = folder / "bench.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_json_object(path, key="cases", **options)


def test_a_clean_file_has_no_notes(tmp_path):
    document = read(tmp_path, TEXT)
    assert (document.value, document.notes) == (VALUE, ())


SAVED = {
    "bom": (TEXT.encode("utf-8-sig"), "byte-order mark"),
    "utf-16": (TEXT.encode("utf-16"), "UTF-16"),
    "utf-16-le": (TEXT.encode("utf-16-le"), "UTF-16-LE"),
    "utf-16-be": (TEXT.encode("utf-16-be"), "UTF-16-BE"),
    "utf-32": (TEXT.encode("utf-32"), "UTF-32"),
    "utf-32-le": (TEXT.encode("utf-32-le"), "UTF-32-LE"),
    "utf-32-be": (TEXT.encode("utf-32-be"), "UTF-32-BE"),
    "crlf": (TEXT.replace("\n", "\r\n"), "CRLF"),
    "cr": (TEXT.replace("\n", "\r"), "CR line"),
    "gzip": (gzip.compress(TEXT.encode()), "gzip"),
    "bars": (each_line("| {line} |\n"), "| … |"),
    "table": ("|  |\n| --- |\n" + each_line("| {line} |\n"), "| … |"),
    "numbered table": (each_line("| {n} | {line} |\n"), "line numbers"),
    "cat -n": (each_line("{n:6}\t{line}\n"), "line numbers"),
    "grep -n": (each_line("{n}:{line}\n"), "line numbers"),
    "numbers between": (each_line("{n}\n{line}\n"), "line numbers"),
    "quoted": (each_line("> {line}\n"), "'>'"),
    "fence": (f"Here it is:\n```json\n{TEXT}```\nThanks {{me}}\n", "before the JSON"),
    "page": (f"Size: 1 KB\nabc123 | 1 2 3 4 | {TEXT} |", "before the JSON"),
    "page with json": (f'{{"id": 1}}\n{{"oops\n{TEXT}footer {{"a": 1}}', "after the JSON"),
    "comments": (TEXT.replace('  "cases"', '  // why\n  /* and\n how */ "cases"'), "comments"),
    "trailing comma": (TEXT.replace("3\n", "3,\n"), "trailing commas"),
    "nbsp": (TEXT.replace("  ", "\u00a0 "), "non-breaking"),
    "all at once": (gzip.compress(each_line("| {line} |\r\n").encode("utf-16")), "gzip"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_saved_reads_as_the_clean_one(tmp_path, form):
    content, note = SAVED[form]
    document = read(tmp_path, content)
    assert document.value == VALUE
    assert note in "; ".join(document.notes)


def test_windows_1252(tmp_path):
    assert read(tmp_path, '{"cases": "größe"}'.encode("cp1252")).value == {"cases": "größe"}


def test_a_list_of_counting_numbers_is_no_gutter(tmp_path):
    value = {"cases": list(range(1, 40))}
    assert read(tmp_path, "page\n" + json.dumps(value, indent=0)).value == value


@pytest.mark.parametrize(("template", "shift"), [("{line}\n", 0), ("| {line} |\r\n", 2)])
def test_an_error_has_the_position_in_the_users_file(tmp_path, template, shift):
    broken = '{\n"op": "x",\n"cases": [1 2]\n}'
    with pytest.raises(InputError, match=rf"bench\.json:4:{13 + shift}: .*expecting ','"):
        read(tmp_path, "title\n" + each_line(template, broken))


REFUSED = {
    "empty": (" \n", "empty"),
    "cut short": (TEXT[:-4], "cut short"),
    "no opening brace": (TEXT[1:], "inside other JSON"),
    "closed early": ('{"cases": [1]},\n"op": "x"}', ":1:15: .*too many"),
    "two documents": (TEXT + TEXT, "a second object"),
    "second one broken": (TEXT + TEXT[:-9], "not valid JSON|cut short"),
    "a list": (f"[{TEXT}]", "expected a JSON object"),
    "another file": ('{"name": 1}', 'has "cases"'),
    "repeated key": ('{"cases": [{"a": 1,\n "a": 2}]}', ":2:2: the key 'a' is given twice"),
    "python repr": (str(VALUE), "double quotes"),
    "deep": ('{"cases":' + "[" * 70 + "]" * 70 + "}", "limit of 64"),
    "very deep": ('{"cases":' + "[" * 200_000, "limit of 64"),
    "long number": ('{"cases": ' + "9" * 5000 + "}", ":1:11: a number is too long"),
    "half a character": ('{"cases": "\\ud800"}', "surrogate"),
    "html": ("<!DOCTYPE html><p>hello</p>", "raw file"),
    "lfs": ("version https://git-lfs.example/spec/v1\n", "git lfs pull"),
    "zip": (b"PK\x03\x04....", "zip"),
    "binary": (bytes(range(128)), "binary"),
    "cut gzip": (gzip.compress(TEXT.encode())[:-20], "damaged or cut short"),
    "cut utf-16": (TEXT.encode("utf-16")[:-1], "not valid UTF-16"),
    "damaged utf-8": ('{"é":\n'.encode() + b'"\xff"}', ":2: not valid UTF-8"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named(tmp_path, fault):
    content, message = REFUSED[fault]
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, content)
    assert "bench.json" in str(caught.value)


def test_size_limits(tmp_path):
    padded = TEXT + " " * 5000
    assert read(tmp_path, padded, max_bytes=6000).value == VALUE
    with pytest.raises(InputError, match="larger than the limit of 4000 bytes"):
        read(tmp_path, padded, max_bytes=4000)
    with pytest.raises(InputError, match="decompresses to more than"):
        read(tmp_path, gzip.compress(padded.encode()), max_bytes=4000)


@pytest.mark.parametrize("name", ["missing.json", "."])
def test_an_unreadable_path(tmp_path, name):
    with pytest.raises(InputError, match="cannot read it"):
        read_json_object(tmp_path / name, key="cases")


def test_losing_any_one_bracket_is_never_read_as_a_smaller_file(tmp_path):
    text = json.dumps({"cases": [{"a": {"b": [1]}}, {"cases": [2]}], "op": "x"}, indent=1)
    for bracket in re.finditer(r"[\[\]{}]", text):
        with pytest.raises(InputError):
            read(tmp_path, "page text\n" + text[: bracket.start()] + text[bracket.end() :])


@given(st.text('{}[]":,|\\/* \n1ac', max_size=30), st.integers(0, len(TEXT)))
def test_damage_gives_a_value_or_our_error(tmp_path_factory, junk, position):
    try:
        value = read(tmp_path_factory.getbasetemp(), TEXT[:position] + junk + TEXT[position:]).value
    except InputError as error:
        assert "bench.json" in str(error)
    else:
        assert "cases" in value
