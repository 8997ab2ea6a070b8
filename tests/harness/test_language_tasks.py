import json
from pathlib import Path

import pytest

from cxr_tasks.tasks import definitions, registry
from support import language_sets
from support.evaluation import Model, evaluate, values

FOLDER = definitions.FOLDER / "language"
SETS = sorted(path.stem for path in FOLDER.glob("cxr_*.yaml") if "custom" not in path.stem)


class Replay(Model):
    def generate_until(self, requests, disable_tqdm=False):
        references = [request.doc["reference"] for request in requests]
        return [json.loads(each)[0] if each.startswith('["主诉') else each for each in references]


def test_replayed_references_reach_the_ceiling(tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(language_sets.write_all(tmp_path / "data", keyed=True)))
    results = evaluate(Replay(), SETS)
    for name in SETS:
        scores = values(results, name)
        for metric in registry.Task.named(name).default_metrics:
            if name == "cxr_imcs_mrg_cblue":  # the mean of 1 and the references' agreement
                assert 0.6 < scores[metric] < 0.9
            else:
                assert scores[metric] == pytest.approx(1), (name, metric)


def test_without_a_key_there_is_a_submission_and_no_score(tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(language_sets.write_all(tmp_path / "data")))
    key = language_sets.medbench_rows("Med-Exam", keyed=True)
    options = {"cxr_references": str(language_sets.write_lines(tmp_path / "key.jsonl", key))}
    results = evaluate(Model(lambda prompt: "答案是A。"), ["cxr_cxmind_language"], options)
    assert values(results, "cxr_med_exam_medbench")["accuracy"] == pytest.approx(1 / 3)
    assert not values(results, "cxr_cxmind_language")
    for task in registry.expanded("cxr_cxmind_language"):
        if task.name != "cxr_med_exam_medbench":
            assert all(name.startswith("replies_") for name in values(results, task.name))
            assert Path(results["configs"][task.name]["cxr"]["submission"]).is_file()
