import json
import os
from types import MappingProxyType

import numpy as np

from kernwright.cli.outputs import check_outputs, encode_json


def test_json_takes_whatever_a_run_may_hold():
    document = MappingProxyType(
        {"file": os.fsdecode(b"a\xff.json"), "errors": (float("nan"), np.float32(0.5)), "no": None}
    )
    decoded = json.loads(encode_json(document))
    assert decoded == {"file": r"a\udcff.json", "errors": [None, 0.5], "no": None}


def test_checking_an_output_leaves_nothing_behind_and_touches_nothing(tmp_path):
    (tmp_path / "old.json").write_text("kept")
    check_outputs([str(tmp_path / "new/out.json"), str(tmp_path / "old.json"), os.devnull])
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old.json", "kept")]
