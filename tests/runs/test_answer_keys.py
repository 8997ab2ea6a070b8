"""Replies to a set whose answers are withheld, scored once the user has a key."""

import json

from support import language_sets
from support.evaluation import Model, evaluate

TASK = "cxr_med_exam_medbench"


def test_a_later_key_gives_the_scores_of_a_run_that_had_it(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(language_sets.write_all(tmp_path / "data")))
    rows = list(language_sets.medbench_rows("Med-Exam", keyed=True))[:2]
    key = language_sets.write_lines(tmp_path / "key.jsonl", rows)
    keyless, keyed = (
        evaluate(Model(lambda _: "A"), [TASK], options)["configs"][TASK]["cxr"]["record"]
        for options in ({}, {"cxr_references": str(key)})
    )
    status, _, err = cli("score", keyless)
    assert status == 2 and "--metadata cxr_references=KEY" in err
    out = cli("score", keyless, "--json", "--save", "--metadata", f"cxr_references={key}")[1]
    assert (out, json.loads(out)["n"]) == (cli("score", keyed, "--json")[1], 2)
