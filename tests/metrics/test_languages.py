import tarfile
from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies as st

import cxr_tasks
from cxr_tasks.metrics import languages
from cxr_tasks.metrics.catalogue import METRICS

# Model-written. Each says that there is fluid on the right.
FOREIGN = {
    "de": "Rechtsseitiger Pleuraerguss, kein Nachweis eines Pneumothorax.",
    "fr": "Épanchement pleural droit de moyenne abondance.",
    "pt": "Derrame pleural à direita, sem sinais de pneumotórax.",
    "ru": "Справа в плевральной полости определяется жидкость.",
    "ar": "يوجد انصباب في الجنب الأيمن",
    "bn": "ডান ফুসফুসের পাশে পানি জমেছে।",
    "ja": "右側に胸水を認めます。",
}
TERSE = [
    "Normal.",
    "Pleural plaques.",
    "Cardiomegaly.",
    "Situs inversus.",
    "Pectus excavatum.",
    "No PTX. ETT ok.",
    "XXXX",
]


def test_each_language_is_known_and_terse_latinate_english_is_english():
    found = languages.languages_of([*FOREIGN.values(), *TERSE])
    assert found == {text: code for code, text in FOREIGN.items()} | dict.fromkeys(TERSE, "en")


@pytest.mark.parametrize("text", FOREIGN.values(), ids=FOREIGN)
def test_the_metrics_that_are_suggested_give_a_copy_full_marks(text):
    why = languages.why_unreadable([text], languages.ENGLISH)
    suited = [word for word in why.replace(",", " ").split() if word in METRICS]
    scores = cxr_tasks.score([text], [text], suited)
    assert suited and [it.value for it in scores.values()] == pytest.approx([1] * len(suited))


def test_a_few_words_are_read_in_the_light_of_the_rest():
    terse = "Sin hallazgos."
    assert languages.languages_of([terse, *TERSE])[terse] == "en"
    assert languages.languages_of([terse, "No se observan alteraciones."])[terse] == "es"


def test_no_metric_is_suggested_that_cannot_find_the_words():
    thai = "พบน้ำในช่องเยื่อหุ้มปอดด้านขวา"
    assert "Use a metric of your own" in languages.why_unreadable([thai], languages.SPACED)


def test_one_stray_reference_in_hundreds_is_told_of_and_two_in_ten_are_refused(caplog):
    references = [*["The heart is enlarged."] * 199, FOREIGN["fr"]]
    assert (
        cxr_tasks.score(references, references, "rules_f1_micro14")["rules_f1_micro14"].value == 1
    )
    assert "1 references may be in a language" in caplog.text
    assert languages.why_unreadable([*references[-9:], FOREIGN["de"]], languages.ENGLISH)


@given(st.text(st.characters() | st.just("\ud800")))
def test_any_text_has_a_language(text):
    assert len(languages.languages_of([text])[text]) == 2


def test_no_real_english_report_is_taken_for_another_language(shared):
    with tarfile.open(shared / "data" / "openi-full" / "NLMCXR_reports.tgz") as archive:
        reports = [ElementTree.parse(archive.extractfile(it)) for it in archive if it.isfile()]
    sections = (part for report in reports for part in report.iter("AbstractText"))
    texts = {
        it.text for it in sections if it.text and it.get("Label") in ("FINDINGS", "IMPRESSION")
    }
    assert len(texts) > 4000 and set(languages.languages_of(texts).values()) == {"en"}
