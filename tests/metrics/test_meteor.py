import io
import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given, strategies as st

from cxr_tasks.files.cache import cached
from cxr_tasks.files.download import download
from cxr_tasks.metrics import meteor, wordnet
from cxr_tasks.metrics.core import Pair, Runtime, UnavailableError
from support.file_server import FileServer
from support.scores import score_pairs

METRICS = {metric.name: metric for metric in meteor.metrics()}
GOLDEN_KEYS = {
    "meteor_nltk": "meteor_nltk/dot",
    "meteor_nltk_raw": "meteor_nltk/raw",
    "meteor_nltk_r2gen": "meteor_nltk/r2gen",
    "meteor_nltk_no_wordnet": "meteor_nltk_no_wordnet/dot",
    "meteor15": "meteor15/raw",
    "meteor15_r2gen": "meteor15/r2gen",
}
OFFLINE = Runtime("cpu", download=False)
REPORT = "The lungs are clear. No effusion."
AWKWARD = [  # prediction, reference, Meteor 1.5
    ("The lungs\nare clear.\r\nNo\reffusion.\u2028", REPORT, 1),
    ("The lungs ||| are clear. No eff|||usion.", REPORT, 1),
    (REPORT, "|||The lungs are clear.\nNo effusion. ||||||", 1),
    ("", REPORT, 0),
    (REPORT, "", 0),
    ("|||", "\x00", 0),
    ("ok", REPORT, 0),
    ("双肺纹理清晰", "双肺纹理清晰", 1),
    ("双肺", "心影", 0),  # a narrow encoding would make both "??"
    ("INFILTRATE", "infiltrate", 1),  # a Turkish locale would lower-case I without its dot
    ("clear \ud83d", "clear \ud83d", 1),
]
LOOP = "the lungs are clear . "
COUNTS = "1.0 1.0 0.0 0.0 1.0 1.0" + " 0.0" * 14 + " 1.0 1.0 1.0"  # of one word against itself

WORDS = ["no", "No", "effusion", "effusions", "tip", "end", "clear", "2.5", ".", "肺", "\n", "|||"]
reports = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)


def pairs_of(texts):
    return [Pair(f"{number:03}", *pair[:2], as_written=True) for number, pair in enumerate(texts)]


def each_score(name, texts):
    metric = METRICS[name]
    return list(metric.formula(metric.scorer.rows(pairs_of(texts), OFFLINE).values))


@pytest.fixture(scope="module")
def golden(shared):
    return json.loads((shared / "golden/lexical.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def wordnet_copy(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXR_HOME", str(tmp_path_factory.mktemp("wordnet")))
        try:
            return wordnet.locate(OFFLINE)
        except UnavailableError:
            pytest.skip("needs WordNet 3.0, such as Debian's wordnet-base")


@pytest.fixture
def with_wordnet(wordnet_copy, monkeypatch):
    monkeypatch.setenv("CXR_HOME", str(wordnet_copy.parents[1]))


@pytest.fixture
def without_wordnet(monkeypatch, tmp_path):
    monkeypatch.setattr("nltk.data.path", [str(tmp_path / "nltk_data")])
    monkeypatch.setattr(wordnet, "DEBIAN_FOLDER", tmp_path / "debian")


@pytest.fixture
def server(without_wordnet, monkeypatch):
    with FileServer({}) as server:
        monkeypatch.setattr(wordnet, "ARCHIVE_URL", f"{server.url}/wordnet.zip")
        monkeypatch.setattr("cxr_tasks.files.download.download", download)
        yield server


@pytest.fixture(scope="module")
def archive(wordnet_copy):
    """As nltk publishes it."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as zipped:
        for file in wordnet_copy.iterdir():
            zipped.write(file, f"wordnet/{file.name}")
    return stream.getvalue()


@pytest.fixture(scope="module")
def aligned_home(request, tmp_path_factory):
    """Java takes ten seconds to start, so one run, in a hostile locale, fills a cache for all."""
    if not shutil.which("java"):
        pytest.skip("needs Java")
    texts = [pair[:2] for pair in AWKWARD]
    texts += [(LOOP * 200, LOOP), (LOOP * 1800, "")]
    try:
        pairs = request.getfixturevalue("golden")["pairs"]
        texts += [(pair["prediction"], pair["reference"]) for pair in pairs]
    except pytest.skip.Exception:
        pass
    home = tmp_path_factory.mktemp("meteor15")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXR_HOME", str(home))
        patch.setenv("_JAVA_OPTIONS", "-Duser.language=tr -Duser.country=TR -Dfile.encoding=ASCII")
        preparations = meteor.PREPARATIONS.values()
        requests = [meteor.request(*map(f, pair)) for f in preparations for pair in texts]
        cached("meteor15.1", requests, meteor._ask)
    return home


@pytest.fixture
def with_java(aligned_home, monkeypatch):
    monkeypatch.setenv("CXR_HOME", str(aligned_home))


@pytest.fixture
def fake_java(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "java").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "java").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    return install


@pytest.mark.parametrize("name", METRICS)
def test_values_equal_the_golden_ones(golden, name, request):
    if "no_wordnet" not in name:
        request.getfixturevalue("with_java" if "15" in name else "with_wordnet")
    key = GOLDEN_KEYS[name]
    texts = [(pair["prediction"], pair["reference"]) for pair in golden["pairs"]]
    expected = [pair["scores"][key] for pair in golden["pairs"]]
    assert each_score(name, texts) == pytest.approx(expected, abs=1e-8)
    for subset, size in (("all", 46), ("ordinary", 20)):
        score = score_pairs([METRICS[name]], pairs_of(texts[:size]))[name]
        assert score.value == pytest.approx(golden["corpus"][subset][key], abs=1e-8)
        assert score.low < score.value < score.high


def test_importing_the_metrics_imports_nothing_heavy():
    modules = ", ".join(f"cxr_tasks.metrics.{name}" for name in ("meteor", "ratescore"))
    script = f"import sys, {modules}; assert not {{'torch', 'nltk'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_synonyms_count_only_with_wordnet(with_wordnet):
    texts = [("the tip", "the peak")]
    assert each_score("meteor_nltk", texts) == [pytest.approx(1 - 0.5 / 2**3)]
    assert each_score("meteor_nltk_no_wordnet", texts) == [pytest.approx(0.25)]


def test_awkward_texts_under_nltk(without_wordnet):
    texts = [
        ("", REPORT),
        ("ok", REPORT),
        ("", ""),
        ("No\r\neffusion", "no effusion"),
        ("肺", "肺"),
    ]
    assert each_score("meteor_nltk_no_wordnet", texts) == pytest.approx([0, 0, 0, 0.9375, 0.5])


def test_a_looping_reply_looks_up_each_word_once(with_wordnet, monkeypatch):
    asked = []

    def look_up(folder, words):
        asked.extend(words)
        return ((word, []) for word in words)

    monkeypatch.setattr(wordnet, "_look_up", look_up)
    precision = 2 / 20_000
    for _ in range(2):
        (score,) = each_score("meteor_nltk", [("qq zz " * 10_000, "qq zz")])
        assert score == pytest.approx(precision / (0.9 * precision + 0.1) * 0.9375)
    assert sorted(asked) == ["qq", "zz"]


@given(reports, reports)
def test_nltk_scores_are_bounded_and_blind_to_case_and_spacing(prediction, reference):
    texts = [(prediction, reference), (prediction.upper().replace(" ", "\r\n"), reference)]
    plain, shouted = each_score("meteor_nltk_no_wordnet", texts)
    assert 0 <= plain == shouted < 1


@pytest.mark.parametrize("place", ["weights/wordnet", "nltk_data/corpora/wordnet.zip"])
def test_wordnet_is_found_where_users_keep_it(
    wordnet_copy, archive, server, tmp_path, monkeypatch, place
):
    (tmp_path / "weights").mkdir()
    monkeypatch.setenv("CXR_WEIGHTS", str(tmp_path / "weights"))
    if place.endswith(".zip"):
        (tmp_path / place).parent.mkdir(parents=True)
        (tmp_path / place).write_bytes(archive)
    else:
        shutil.copytree(wordnet_copy, tmp_path / place, ignore=shutil.ignore_patterns("lexnames"))
    assert (wordnet.locate(Runtime()) / "lexnames").is_file()
    assert not server.requests


def test_wordnet_is_downloaded_once_and_only_if_allowed(archive, server):
    with pytest.raises(UnavailableError, match=r"cxr-tasks fetch.*meteor_nltk_no_wordnet"):
        METRICS["meteor_nltk"].scorer.prepare(OFFLINE)
    assert not server.requests
    server.files["wordnet.zip"] = b"<html>Sign in to the proxy</html>"
    with pytest.raises(UnavailableError, match="damaged"):
        wordnet.locate(Runtime())
    server.files["wordnet.zip"] = archive
    group_writable = os.umask(0o002)
    try:
        assert wordnet.locate(Runtime()) == wordnet.locate(Runtime())
    finally:
        os.umask(group_writable)
    assert len(server.requests) == 2
    assert "peak" in wordnet.synonyms(["tip"], wordnet.locate(OFFLINE))["tip"]


def test_a_failed_download_is_an_error_and_not_a_score_without_synonyms(server):
    with pytest.raises(UnavailableError, match=r"404.*apt install wordnet-base"):
        METRICS["meteor_nltk"].scorer.rows(pairs_of([("a", "a")]), Runtime())


def test_another_wordnet_is_refused(wordnet_copy, without_wordnet):
    shutil.copytree(wordnet_copy, wordnet.DEBIAN_FOLDER)
    nouns = wordnet.DEBIAN_FOLDER / "data.noun"
    nouns.write_bytes(nouns.read_bytes().replace(b" lung ", b" lunk "))
    with pytest.raises(UnavailableError, match="another release"):
        wordnet.locate(OFFLINE)


def test_awkward_texts_stay_aligned_under_java(with_java):
    assert each_score("meteor15", AWKWARD) == pytest.approx([pair[2] for pair in AWKWARD])


def test_the_end_of_a_long_loop_counts_as_unmatched(with_java):
    rows = METRICS["meteor15"].scorer.rows(pairs_of([(LOOP * 2000, LOOP)]), OFFLINE)
    assert rows.notes == {"predictions aligned only up to 1000 tokens": 1}
    precision = 1 / 2000
    expected = precision / (0.85 * precision + 0.15) * (1 - 0.6 * (1 / 5) ** 0.2)
    assert METRICS["meteor15"].formula(rows.values) == pytest.approx([expected])


def test_java_never_gets_a_long_loop_whole():
    lines = meteor._requests("." * 250_000, "clear")
    assert lines == [meteor.request("." * 1000, each) for each in ["clear", *[""] * 249]]


@given(reports, reports)
def test_a_request_is_one_line_of_three_fields(prediction, reference):
    (line,) = meteor.request(f"|{prediction}||", f"||{reference}|").splitlines()
    assert len(line.split("|||")) == 3


def test_no_counts_score_0():
    assert METRICS["meteor15"].formula(np.zeros((2, 23))).tolist() == [0, 0]


def test_javas_own_remarks_are_not_answers(fake_java):
    fake_java(f"echo '[0.001s][warning][os] 2.0 of 4.0 cores'; echo {COUNTS}")
    assert each_score("meteor15", [("clear", "clear")]) == [1]


def test_a_crash_is_an_error_that_quotes_no_report_and_work_resumes(fake_java):
    texts = [("clear", "clear"), ("nodule", "nodule")]
    fake_java(f"echo {COUNTS}; echo 'Exception in thread java.lang.OutOfMemoryError: nodule' >&2")
    with pytest.raises(UnavailableError, match=r"OutOfMemoryError\. It needs"):
        each_score("meteor15", texts)
    assert each_score("meteor15", texts) == [1, 1]


def test_a_hang_is_an_error_and_java_is_ended(fake_java, monkeypatch):
    children, start = [], subprocess.Popen
    monkeypatch.setattr(
        meteor, "Popen", lambda *a, **k: children.append(start(*a, **k)) or children[-1]
    )
    monkeypatch.setattr(meteor, "PATIENCE_S", 0.1)
    fake_java("exec sleep 600")
    with pytest.raises(UnavailableError, match="no answer"):
        each_score("meteor15", [("clear", "clear")])
    assert [child.returncode for child in children] == [-9]


def test_a_java_that_cannot_start_is_found_before_generation(fake_java):
    fake_java("echo Could not reserve enough space for object heap; exit 1")
    with pytest.raises(UnavailableError, match="Could not reserve"):
        METRICS["meteor15"].scorer.prepare(OFFLINE)


def test_what_is_missing_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(UnavailableError, match="needs Java"):
        METRICS["meteor15"].scorer.prepare(OFFLINE)
    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    with pytest.raises(UnavailableError, match=r"cxr-tasks\[meteor\]"):
        METRICS["meteor15"].scorer.prepare(OFFLINE)
