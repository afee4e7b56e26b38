"""Public exports, against answers that were computed with `json` and networkx."""

import hashlib
import json

import pytest

from harness import SHARED

EXPECTED = SHARED / "corpus" / "expected.json"
CASES = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {}


@pytest.mark.parametrize("name", CASES)
def test_export(cli, name):
    expected, source = CASES[name], ("--from", EXPECTED.parent / name, "--literal")
    info = cli.json("info", *source)
    assert (info["artifacts"], info["pairs"]) == (expected["artifacts"], expected["pairs"])
    assert expected["probes"] or not info["pairs"]
    for probe in expected["probes"]:
        for side, flags in (("downstream", []), ("upstream", ["--reverse"])):
            ids = cli.json("reach", probe["id"], *flags, *source)["ids"]
            digest = hashlib.sha256("\n".join(ids).encode()).hexdigest()
            found = {"count": len(ids), "ids": ids, "sha256": digest}
            assert probe[side] == {key: found[key] for key in probe[side]}
