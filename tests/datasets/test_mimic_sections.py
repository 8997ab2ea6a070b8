import pytest
from hypothesis import given, strategies as st

from cxr_tasks.datasets.mimic.sections import Sections, split_report
from support.mimic_tree import WET_READ, as_report

FOUND = "A small left effusion has grown. The heart is enlarged, and both lungs are underinflated."
CONCLUDED = "Larger effusion."


def sections(text):
    return split_report(as_report(text))


def context(text):
    return sections(text)[2:]


def test_a_usual_report_is_divided_and_unwrapped():
    assert sections(
        "EXAMINATION:  CHEST\n\nINDICATION:  ___F with cough  // pneumonia?\n\nTECHNIQUE:  PA.\n\n"
        f"COMPARISON:  None.\n\nFINDINGS: \n\n{FOUND}\n\nNo fracture.\n\nIMPRESSION:\n\n{CONCLUDED}"
        "\n\nRECOMMENDATION(S):  CT."
    ) == (f"{FOUND} No fracture.", CONCLUDED, "___F with cough // pneumonia?", "PA.", "None.")


@pytest.mark.parametrize(
    ("section", "headings"),
    [
        ("findings", "FINDING|FINDINS|FINIDNGS|FINDGINGS|CHEST, TWO VIEWS|PA AND LATERAL VIEWS"),
        ("findings", "PORTABLE AP|FRONTAL AND LATERAL RADIOGRAPHS|LEFT RIBS"),
        ("impression", "IMPRESSON|IMORESSION|IMPERSSION|MPRESSION|CONCLUSION|IMPRESSIONS"),
        ("impression", "FINDINGS AND IMPRESSION|FINDINGS/IMPRESSION|FINDINGS/ IMPRESSION"),
        ("indication", "HISTORY|CLINICAL HISTORY|CLINICAL INFORMATION|CLINICAL INDICATION"),
        ("indication", "REASON FOR EXAM|REASON FOR EXAMINATION|REASON FOR CHEST FILM|NDICATION"),
        ("comparison", "COMPARISONS|REFERENCE EXAM|COMPARISON FILM|COMPARISION|COMPARSION"),
        (None, "NOTIFICATION|ADDENDUM|WET READ|PFI|MEDICATION|COMPRESSION|CHEST COMPARISON MADE"),
    ],
)
def test_headings_in_their_variants(section, headings):
    expected = Sections(**{section: "Some words."} if section else {})
    for heading in headings.split("|"):
        assert sections(f"{heading}:  Some words.") == expected, heading


def test_the_last_section_with_text_counts():
    text = f"CHEST:\n\nHISTORY: Pain.\n\nFINDINGS: Old.\n\nFINDINGS: {FOUND}\n\nFINDINGS:"
    assert sections(text) == Sections(findings=FOUND, indication="Pain.")


def test_indication_is_preferred_to_history():
    assert sections("INDICATION: Cough.\n\nHISTORY: Smoker.").indication == "Cough."


def test_a_subheading_directly_under_findings_is_its_text():
    assert sections("FINDINGS:\nLUNGS: Clear.").findings == "LUNGS: Clear."
    assert sections("FINDINGS:\nIMPRESSION: Clear.") == Sections(impression="Clear.")


def test_wet_reads_and_addenda_are_not_the_report():
    addendum = f"{' ' * 30}FINAL ADDENDUM\n INDICATION: Wrong.\n IMPRESSION: Wrong.\n"
    report = as_report(f"FINDINGS: {FOUND}")
    for text in (WET_READ + addendum + report, f"{report} {'_' * 78}\n{addendum}"):
        assert split_report(text) == Sections(findings=FOUND)


@pytest.mark.parametrize("text", ["", FOUND, "INDICATION: NaN\n\nFINDINGS: nan\n\nIMPRESSION:"])
def test_reports_with_no_section(text):
    assert sections(text) == Sections()


def test_line_ends_and_indentation_change_nothing():
    report = as_report(f"INDICATION: Cough.\n\nCOMPARISON: ___.\n\n{FOUND}\n\nIMPRESSION: Bad.")
    expected = Sections(impression="Bad.", indication="Cough.", comparison="___.")
    for text in (report.replace("\n", "\r\n"), report.replace("\n ", "\n"), report.strip()):
        assert split_report(text) == expected


@pytest.mark.parametrize("heading", ["INDICATION", "HISTORY", "TECHNIQUE", "COMPARISON"])
@pytest.mark.parametrize(
    "leftover",
    [
        "\n\nBibasilar streaks.",
        "\nBibasilar streaks.",
        "  There is no pneumothorax.",
        "  The lungs are clear.",
        "  FINDINGS:  Bibasilar streaks.",
        "  Impression: Bibasilar streaks.",
        "  FINDINGS Bibasilar streaks.",
        "  IMPRESSON:Bibasilar streaks.",
        "  WET READ: Bibasilar streaks.",
        "\nPFI:  Bibasilar streaks.",
    ],
)
def test_results_without_their_heading_stay_out_of_the_context(heading, leftover):
    assert "".join(context(f"{heading}:  As of ___.{leftover}\n\nIMPRESSION: Bad.")) == "As of ___."


@pytest.mark.parametrize(
    "text",
    [
        "COMPARISON:\n\nBibasilar streaks.",
        "COMPARISON:  Since ___ the effusion has grown.",
        "IMPRESSION:  IN\nCOMPARISON:  BIBASILAR STREAKS.",
    ],
)
def test_a_section_that_holds_only_results_is_empty(text):
    assert context(text) == ("", "", "")


def test_an_indication_keeps_the_diseases_that_it_asks_about():
    asked = (
        "___M after surgery for lung cancer, now with fever and a cough of three days. Effusion?"
    )
    assert sections(f"INDICATION:  {asked}\n\nIMPRESSION: No.").indication == asked
    asked = "Known effusion. There is new pain; compare with prior findings."
    assert sections(f"INDICATION:\n\n{asked}\n\nFINDINGS: No.").indication == asked


BREAKS = st.sampled_from(["\n\n", "\n", "  ", "\n\n\n"])
RESULT_HEADINGS = ["FINDINGS: ", "FINDINGS:\n\n", "Findings:", "IMPRESSION:", "CONCLUSION: "]
BEFORE = st.sampled_from(["INDICATION: Cough.", "COMPARISON: ___", "TECHNIQUE:", "HISTORY: A\nb"])


@given(st.lists(st.tuples(BEFORE, BREAKS)), st.sampled_from(RESULT_HEADINGS), BREAKS, BEFORE)
def test_nothing_after_a_results_heading_reaches_the_context(before, heading, gap, after):
    text = "".join(map("".join, before)) + f"{heading}Secret one.{gap}Secret two.\n\n{after}"
    assert "Secret" not in " ".join(context(text))


@pytest.mark.parametrize("loop", ["\n", " ", "A", "A ", "_", "\n HISTORY: a", "No. ", "Words:"])
def test_a_long_loop_does_not_hide_the_findings(loop):
    report = f"INDICATION: Cough.\n\n{loop * 20_000}\n\nFINDINGS: {FOUND}"
    assert split_report(report).findings == FOUND


@given(st.lists(st.sampled_from([*RESULT_HEADINGS, "\n", "\r", " ", ":", "HISTORY:", "a.", "é"])))
def test_any_text_gives_lines_of_its_own_words(pieces):
    text = "".join(pieces)
    assert all(section in " ".join(text.split()) for section in split_report(text))
