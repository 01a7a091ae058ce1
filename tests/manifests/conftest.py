import json

import pytest

from kernwright.manifests.reading import read_manifest


@pytest.fixture
def read_cases(tmp_path):
    """Writes a manifest of the given cases and reads them back."""

    def write_and_read(*cases, **top):
        path = tmp_path / "bench.json"
        path.write_text(json.dumps({"op": "my.Op", **top, "cases": cases}))
        return read_manifest(path).cases

    return write_and_read
