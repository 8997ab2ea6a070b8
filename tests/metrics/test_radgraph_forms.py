"""The four comparisons of two graphs, which need neither weights nor the extra."""

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.metrics import radgraph
from cxr_tasks.metrics.radgraph import FORMS, Graph


def entities(*specifications):
    """Each is a text, a label, then (kind, target's number) for each relation."""
    return {
        str(number): {
            "tokens": text,
            "label": label,
            "relations": [[kind, str(target)] for kind, target in relations],
        }
        for number, (text, label, *relations) in enumerate(specifications, 1)
    }


def scores(prediction, reference):
    graphs = Graph.from_package(prediction), Graph.from_package(reference)
    return [form(*graphs) for form in FORMS.values()]


@st.composite
def annotations(draw):
    size = draw(st.integers(0, 5))
    relation = st.tuples(st.sampled_from(["modify", "located_at"]), st.integers(1, max(1, size)))
    words, labels = st.sampled_from(["lung", "Lung", "edema"]), st.sampled_from(["OBS", "ANAT"])
    relations = st.lists(relation, max_size=2)
    return entities(*((draw(words), draw(labels), *draw(relations)) for _ in range(size)))


def test_a_worked_example():
    reference = entities(
        ("small", "OBS", ("modify", 2)),
        ("effusion", "OBS", ("located_at", 3)),
        ("pleural", "ANAT"),
        ("edema", "OBS"),
    )
    prediction = entities(
        ("small", "OBS", ("modify", 2)),
        ("edema", "OBS"),
        ("effusion", "OBS"),
        ("pleural", "ANAT"),
        ("nodule", "OBS"),
    )
    assert scores(prediction, reference) == pytest.approx([8 / 9, 2 / 3, 4 / 9, 4 / 9])


def test_case_is_ignored_only_in_the_complete_forms_relations():
    capital = entities(("Small", "OBS", ("modify", 2)), ("effusion", "OBS"))
    lower = entities(("small", "OBS", ("modify", 2)), ("effusion", "OBS"))
    assert scores(capital, lower) == [0.5, 0.5, 1, 0.25]
    assert scores(entities(("Edema", "OBS")), entities(("edema", "OBS"))) == [0, 0, 0, 0]


def test_the_targets_label_counts_only_in_the_mean():
    present = entities(("small", "OBS", ("modify", 2)), ("effusion", "OBS"))
    absent = entities(("small", "OBS", ("modify", 2)), ("effusion", "ABSENT"))
    assert scores(present, absent) == [0.5, 0.5, 0.5, 0.25]


@given(annotations())
def test_a_graph_against_itself_and_against_nothing(graph):
    related = any(entity["relations"] for entity in graph.values())
    assert scores(graph, graph) == ([1, 1, 1, 1 if related else 0.5] if graph else [0, 0, 0, 0])
    assert scores(graph, {}) == scores({}, graph) == [0, 0, 0, 0]


@given(annotations(), annotations())
def test_scores_are_symmetric_bounded_and_blind_to_order(first, second):
    assert scores(first, second) == scores(second, dict(reversed(first.items())))
    assert all(0 <= score <= 1 for score in scores(first, second))


@pytest.fixture(scope="module")
def rewards():
    return pytest.importorskip("radgraph.rewards", reason="needs the extra radgraph")


@given(annotations(), annotations())
def test_three_forms_equal_the_publishers(rewards, first, second):
    expected = rewards.compute_reward({"entities": first}, {"entities": second}, "all")
    assert scores(first, second)[:3] == pytest.approx(expected)


def test_each_name_has_its_model_and_form():
    forms = list(FORMS)
    found = {m.name: (m.scorer.model, forms[m.formula.column]) for m in radgraph.metrics()}
    assert found["radgraph_mean_original"] == ("radgraph", "mean")
    for form in ("simple", "partial", "complete"):
        assert found[f"radgraph_{form}"] == ("radgraph-xl", form)
        assert found[f"radgraph_{form}_original"] == ("radgraph", form)
