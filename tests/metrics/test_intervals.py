"""Intervals and paired tests, against outside values and against a known truth."""

import itertools
import math
import runpy
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from cxr_tasks.analysis import rounding
from cxr_tasks.analysis.significance import PairedBootstrap, holm
from cxr_tasks.metrics import bertscore, intervals, radcliq
from cxr_tasks.metrics.catalogue import METRICS
from cxr_tasks.metrics.core import Mean, Metric, Pair, Pooled
from cxr_tasks.metrics.intervals import ALPHA, RESAMPLES, Z_95, Estimate, Patients
from support.paths import ROOT
from support.scores import score_pairs
from support.simulated import Cohort, Reader, Writer

MEAN = Metric("mean", METRICS["rougeL"].scorer, Mean(0))
COST = METRICS["radcliq_v0"]  # an unbounded mean, where lower is better
BENCHMARK = ROOT / "benchmarks" / "interval_coverage.py"


def counted(values):
    return np.c_[values, np.ones(len(values))]


def hits(count, trials):
    return counted(np.arange(trials) < count)


def resample(*runs, studies_each=1, times=RESAMPLES):
    pairs = [Pair(str(n), "", "", f"p{n // studies_each}") for n in range(len(runs[0]))]
    return PairedBootstrap(Patients(pairs), dict(zip("abc", runs, strict=False)), times)


def ends(estimate):
    return estimate.low, estimate.high


def gap(first, second, metric=MEAN, times=RESAMPLES):
    return intervals.difference(*resample(first, second, times=times).scores(metric).values())


def apart(first, second):
    """The rows of two runs that share no study."""
    return np.vstack([first, 0 * second]), np.vstack([0 * first, second])


@pytest.mark.parametrize("count, trials", [(0, 20), (1, 29), (15, 148), (81, 263), (24, 24)])
def test_wilsons_ends_are_scipys(count, trials):
    ours = [intervals.wilson(count / trials, trials, z) for z in (-Z_95, Z_95)]
    assert ours == pytest.approx(stats.binomtest(count, trials).proportion_ci(method="wilson"))


@pytest.mark.parametrize("count, trials", [(0, 100), (3, 100), (15, 148), (81, 263), (584, 590)])
def test_a_plain_proportion_gets_about_wilsons_interval(count, trials):
    low, high = stats.binomtest(count, trials).proportion_ci(method="wilson")
    ours = resample(hits(count, trials)).estimates(MEAN)["a"]
    assert ends(ours) == pytest.approx((low, high), abs=0.1 * (high - low))


# Newcombe's values (Statistics in Medicine 17, 1998, pages 873 and 2635; method 10 of each), as
# quoted in other people's tests. Ours are a little wider, mostly as they use t in place of z.
@pytest.mark.parametrize(
    "first, second, published",
    [((56, 70), (48, 80), (0.0524, 0.3339)), ((5, 56), (0, 29), (-0.0381, 0.1926))],
)
def test_an_unpaired_difference_gets_about_newcombes_interval(first, second, published):
    ours = gap(*apart(hits(*first), hits(*second)), times=10_000)
    assert ends(ours) == pytest.approx(published, abs=0.015)


@pytest.mark.parametrize(
    "table, published",
    [
        ((36, 12, 2, 0), (0.0569, 0.3404)),
        ((18, 12, 2, 18), (0.0562, 0.3290)),
        ((53, 0, 0, 1), (-0.0729, 0.0729)),
    ],
)
def test_a_paired_difference_gets_about_newcombes_interval(table, published):
    first, second = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], table, axis=1)
    ours = gap(counted(first), counted(second), times=10_000)
    assert ends(ours) == pytest.approx(published, abs=0.015)


@pytest.mark.parametrize("metric", [MEAN, COST], ids=["bounded", "unbounded"])
def test_p_is_about_that_of_scipys_t_test_by_patient(metric):
    chance = np.random.RandomState(1)
    first = chance.normal(0.5, 0.05, (200, 1)) + chance.normal(0, 0.02, (200, 2))
    second = first + chance.normal(0.01, 0.05, (200, 1))
    rows = counted(first.ravel()), counted(second.ravel())
    (test,) = resample(*rows, studies_each=2, times=10_000).tests(metric)
    theirs = stats.ttest_rel(first.mean(axis=1), second.mean(axis=1)).pvalue
    assert stats.norm.isf(test.p / 2) == pytest.approx(stats.norm.isf(theirs / 2), rel=0.05)


def test_none_and_all_of_24_are_not_certain():
    none, every = resample(hits(0, 24), hits(24, 24)).estimates(MEAN).values()
    assert ends(none) == pytest.approx((0, 0.15), abs=0.01)
    assert ends(every) == pytest.approx((0.85, 1), abs=0.01)


@pytest.mark.parametrize("count", [0, 24])
def test_two_runs_with_none_or_all_of_24_may_differ(count):
    (test,) = resample(hits(count, 24), hits(count, 24)).tests(MEAN)
    assert ends(test.lead) == pytest.approx((-0.15, 0.15), abs=0.01)
    assert test.p == 1


def test_all_of_24_leads_none_by_a_margin_that_is_not_certain():
    (test,) = resample(hits(0, 24), hits(24, 24)).tests(MEAN)
    assert (test.better, test.significant) == ("b", True)
    assert ends(test.lead) == pytest.approx((0.78, 1), abs=0.01)


def test_repeated_studies_of_a_patient_add_no_evidence():
    once = resample(hits(12, 40)).estimates(MEAN)["a"]
    repeated = resample(hits(60, 200), studies_each=5).estimates(MEAN)["a"]
    assert ends(repeated) == pytest.approx(ends(once))


def test_one_patient_gives_no_interval_and_no_test():
    bootstrap = resample(hits(1, 4), hits(3, 4), studies_each=4)
    assert bootstrap.estimates(MEAN)["a"] == Estimate(0.25)
    assert bootstrap.tests(MEAN) == []


def test_a_share_that_many_resamples_leave_undefined_has_a_wide_interval():
    metric = Metric("precision", MEAN.scorer, Pooled(0))
    rows = np.vstack([hits(1, 2), np.zeros((98, 2))])
    bootstrap = resample(rows, 0 * rows, hits(50, 100))
    few, nothing, _ = bootstrap.estimates(metric).values()
    assert 0 <= few.low < 0.1 and 0.9 < few.high <= 1
    assert nothing == Estimate(None)
    assert [(test.better, test.worse, test.p) for test in bootstrap.tests(metric)] == [
        ("a", "c", 1)
    ]


def test_an_unbounded_score_that_many_resamples_leave_undefined_has_no_interval():
    metric = METRICS["radcliq_v1_inverse"]  # undefined unless the mean is above 0
    near_0, far = (np.c_[np.zeros(50), counted(np.linspace(-1, 1, 50) + it)] for it in (0.05, 1))
    bootstrap = resample(near_0, far)
    assert ends(bootstrap.estimates(metric)["a"]) == (None, None)
    (test,) = bootstrap.tests(metric)
    assert (ends(test.lead), test.p) == ((None, None), 1)


def means(cohort, levels):
    difficulty = cohort.normal()
    return [cohort.mean_rows(difficulty, mean=level / 2) for level in levels]


def shares(cohort, levels):
    difficulty = cohort.normal()
    return [cohort.share_rows(difficulty, level) for level in levels]


def reports(cohort, levels):
    references = cohort.references()
    writers = map(Writer, np.divide(levels, 8), (0.5, 1.2))
    return [cohort.bleu_rows(references, writer) for writer in writers]


def labels(cohort, levels):
    true = cohort.findings()
    return [cohort.label_rows(true, Reader(level, 0.55 + 0.4 * level)) for level in levels]


def answers(cohort, levels):
    asked = cohort.classes()
    return [cohort.class_rows(asked, level) for level in levels]


KINDS = {
    "mean": (MEAN, means),
    "share": (MEAN, shares),
    "lower is better": (METRICS["boxes_none"], shares),
    "unbounded": (COST, means),
    "BLEU": (METRICS["bleu4"], reports),
    "micro": (METRICS["rules_f1_micro14"], labels),
    "micro, often undefined": (METRICS["rules_precision_micro5"], labels),
    "macro": (METRICS["rules_f1_macro14"], labels),
    "macro over classes": (METRICS["accuracy_macro"], answers),
}


@pytest.mark.parametrize("kind", KINDS)
@given(
    studies=st.integers(2, 300),
    seed=st.integers(0, 1000),
    patients=st.sampled_from(["single", "several", "uneven"]),
    levels=st.tuples(st.floats(0.01, 0.99), st.floats(0.01, 0.99)),
)
def test_p_is_under_alpha_exactly_when_the_interval_excludes_0(
    kind, studies, seed, patients, levels
):
    (metric, runs), cohort = KINDS[kind], Cohort(studies, seed, patients)
    rows = dict(zip("ab", runs(cohort, levels), strict=True))
    for test in PairedBootstrap(cohort.patients, rows, 200).tests(metric):
        low, high = ends(test.lead)
        assert (test.p < ALPHA) == (low is not None and low > 0)
        assert 0 <= test.p <= 1
        assert low is None or low - 1e-9 <= test.lead.value <= high + 1e-9


@pytest.mark.parametrize("kind", KINDS)
def test_p_and_the_interval_cross_the_threshold_together(kind):
    """Random runs are seldom near it, so this closes in on it."""
    (metric, runs), cohort = KINDS[kind], Cohort(600, 0)
    first, second = runs(cohort, (0.9, 0.2))
    alike, unlike = 0, 1
    for _ in range(25):
        part = (alike + unlike) / 2
        rows = {"a": first, "b": part * second + (1 - part) * first}
        (test,) = PairedBootstrap(cohort.patients, rows, 200).tests(metric)
        assert (test.p < ALPHA) == (test.lead.low > 0)
        alike, unlike = (alike, part) if test.p < ALPHA else (part, unlike)
    assert test.p == pytest.approx(ALPHA, abs=1e-4)


def test_where_lower_is_better_the_lower_run_leads():
    low, high = np.random.RandomState(0).normal([[1], [3]], 0.5, (2, 50))
    (test,) = resample(counted(high), counted(low)).tests(COST)
    assert (test.better, test.significant) == ("b", True)
    assert 1.5 < test.lead.low < 2 < test.lead.high < 2.5


def test_a_terse_and_a_wordy_model_with_equal_bleu_are_seldom_told_apart():
    cohort, alarms = Cohort(100, 0, "single"), []
    for _ in range(1000):
        references = cohort.references()
        rows = {str(it): cohort.bleu_rows(references, Writer(0.06, it)) for it in (0.45, 1.2)}
        (test,) = PairedBootstrap(cohort.patients, rows, RESAMPLES).tests(METRICS["bleu4"])
        alarms.append(test.significant)
    assert 0.03 <= np.mean(alarms) <= 0.065


@pytest.mark.parametrize(
    "scenario, trials",
    [("means", 400), ("shares", 400), ("bleu", 400), ("classes", 400), ("labels", 120)],
)
def test_the_simulation_meets_its_targets_within_its_error(scenario, trials):
    simulate, cohort = runpy.run_path(BENCHMARK)[scenario], Cohort(100, 0)
    found = defaultdict(lambda: defaultdict(list))
    for _ in range(trials):
        for row, measure, value in simulate(cohort):
            found[measure][row].append(value)
    error = 2 * math.sqrt(ALPHA * (1 - ALPHA) / trials)
    covers, alarms, power = (
        {row: np.mean(values) for row, values in found[measure].items()}
        for measure in ("covers", "false alarms", "power")
    )
    assert {row: it for row, it in covers.items() if it < 0.93 - error} == {}
    assert {row: it for row, it in alarms.items() if it > 0.065 + error} == {}
    # Intervals that hold everything would meet both targets.
    assert min(covers.values()) < 0.98
    assert max(power.values()) > 0.25


def test_alike_runs_have_a_narrower_macro_difference_than_unrelated_ones():
    cohort, reader = Cohort(590, 0, "single"), Reader(0.6, 0.6)
    true = cohort.findings()
    first, second = (cohort.label_rows(true, reader) for _ in range(2))
    same, other = (gap(first, it, METRICS["rules_f1_macro14"]) for it in (first, second))
    assert 0 < same.stderr < 0.4 * other.stderr


def test_a_relative_fall_is_about_scipys_bootstrap_of_the_ratio():
    chance = np.random.RandomState(0)
    before = chance.uniform(0.2, 0.6, 300)
    after = before * chance.uniform(0.6, 1.1, 300)
    scores = resample(counted(before), counted(after), times=10_000).scores(MEAN)
    theirs = stats.bootstrap(
        (before, after),
        lambda one, other, axis: 1 - other.mean(axis) / one.mean(axis),
        paired=True,
        random_state=0,
    )
    ours = intervals.relative_fall(*scores.values())
    assert ends(ours) == pytest.approx(theirs.confidence_interval, abs=0.002)


def test_there_is_no_relative_fall_from_0():
    scores = resample(hits(0, 24), hits(3, 24)).scores(MEAN)
    assert intervals.relative_fall(*scores.values()) == Estimate(None)


def test_rescaled_bertscore_states_the_bounds_of_raw_scores_from_0_to_1():
    metrics = [it for it in METRICS.values() if isinstance(it.scorer, bertscore.BertScore)]
    assert metrics
    for metric in metrics:
        baselines = np.array([*bertscore.MODELS[metric.scorer.model].baselines, 0, 0, 0])
        rows = np.c_[(np.array([[0], [1]]) - baselines) / (1 - baselines), [1, 1]]
        assert metric.bounds == pytest.approx(metric.formula(rows), abs=0.005), metric.name


@pytest.mark.parametrize("name, line", [("radcliq_v0", radcliq.V0), ("radcliq_v1", radcliq.V1)])
def test_radcliq_states_the_bound_of_its_best_inputs(name, line):
    best = line(np.array([*itertools.product((0, 1), repeat=4)], float)).min()
    assert METRICS[name].bounds == pytest.approx((best, math.inf), abs=0.01)


def test_holm_follows_its_definition():
    for order in itertools.permutations(range(4)):
        chances, adjusted = ([0.01, 0.03, 0.04, 0.6], [0.04, 0.09, 0.09, 0.6])
        assert holm([chances[i] for i in order]) == pytest.approx([adjusted[i] for i in order])
    assert holm([0.7, 0.8]) == [1, 1]


def test_few_resamples_leave_significance_within_reach_of_60_runs():
    (test,) = resample(hits(80, 100), hits(40, 100), times=100).tests(MEAN)
    assert test.p * math.comb(60, 2) < ALPHA


def test_rounding_does_not_cross_a_threshold():
    assert [*map(rounding.p_value, (0.04999, 0.05, 0.0004))] == ["0.0499", "0.0500", "<0.001"]
    assert [*map(rounding.interval_end, (0.00004, -0.0002, 0.0))] == ["0.00004", "-0.0002", "0.000"]


def test_findings_with_few_cases_are_warned_of(caplog):
    texts = ["Edema."] * 10 + ["Cardiomegaly. Atelectasis. Consolidation. Pleural effusion."] * 9
    pairs = [Pair(str(place), text, text) for place, text in enumerate(texts)]
    score_pairs(["rules_f1_micro5"], pairs)
    assert not caplog.text
    score_pairs(["rules_f1_macro5"], pairs)
    assert "Cardiomegaly 9" in caplog.text and "Edema" not in caplog.text
