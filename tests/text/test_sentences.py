"""Where the one splitter ends a sentence. In each case, a ¦ stands at every cut."""

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.text.phrases import phrases
from cxr_tasks.text.sentences import NO_BREAK, sentences, split_sentences

CUTS = [
    "Edema.¦ Mass!¦ Effusion?¦ No.",
    "no edema .¦ mild cardiomegaly .",
    "No edema.¦Cardiomegaly, etc., is seen.</p>",
    "肺炎。¦气胸？¦无",
    '**No edema.**¦ It is "clear."¦ (Mild.)¦ Mass...¦ Scar',
    "A 2.5 cm mass and a .5 cm nodule at T12.¦ Edema",
    "Scar vs. Mass, e.g. a tumor, approx. 3 cm, told to Dr. Smith.¦ Edema",
    "Seen at 9 a.m. today, and at 3 p.m.¦ Edema.¦ Clear bilat.¦ Mass",
    "See www.example.org or chest.png for it.",
    "Opacity, ?pneumonia.¦ ? edema.¦ 1.Mass.¦ 2.¦ Scar",
    "No edema; mass: none | scar",
    "There is no\nfocal consolidation or\nPleural effusion¦\nCardiomegaly¦\n\nedema¦\n- mass",
    "Pneumothorax:\r\nNone\r¦\nheart size: normal",
    "Pneumothorax: No¦\nThere is no\nPleural effusion",
    "Findings:¦\nLungs: clear",
    "No evidence of:\n- edema\n- mass¦\n\n- Cardiomegaly",
    "**Negative for:**\n1. Edema\n2. Mass.¦\n3.¦ Scar",
    "Lungs:\n- No edema¦\n- Mass",
    f"Mass.{NO_BREAK} It is new.¦ Edema",
]


@pytest.mark.parametrize("marked", CUTS)
def test_where_a_sentence_ends(marked):
    assert split_sentences(marked.replace("¦", "")) == marked.split("¦")


@pytest.mark.parametrize(
    ("also_at", "marked"),
    [
        (";", "a;¦ b: c | d\ne &lt; f"),
        (".", "No edema.¦mass, 2.5 cm, vs.scar.¦<br>Edema"),
        (":|", "a; b:¦ c |¦ d\ne"),
        ("\n", "No evidence of:¦\n- edema or¦\nmass; b"),
    ],
)
def test_further_places_to_cut(also_at, marked):
    assert split_sentences(marked.replace("¦", ""), also_at) == marked.split("¦")


@given(st.text('.!?;:|\n -1aA。"') | st.text(), st.sampled_from(["", ".;:|\n"]))
def test_the_pieces_join_to_the_text(text, also_at):
    assert "".join(split_sentences(text, also_at)) == text


def test_sentences_are_put_on_one_line():
    assert sentences(" No\n edema;  mass.\n\n") == ["No edema;", "mass."]


@pytest.mark.parametrize("denial", ["No", "Without", "Absence of", "Free of", "Negative for"])
def test_each_item_of_a_denied_list_is_a_phrase(denial):
    assert phrases(f"{denial} edema or mass.") == [f"{denial} edema.", f"{denial} mass."]


@pytest.mark.parametrize("heading", ["Lungs:", "**Lungs:**"])
@pytest.mark.parametrize("marker", ["-", "1."])
def test_a_heading_is_no_part_of_the_first_items_phrase(heading, marker):
    report = f"{heading}\n{marker} No edema or mass\n{marker} Scar"
    assert phrases(report) == [heading, "No edema.", "No mass.", "Scar."]


def test_a_denial_stays_with_the_items_under_it():
    [phrase] = phrases("No evidence of:\n- edema\n- mass")
    assert phrase.startswith("No evidence of") and phrase.endswith("mass.")


@pytest.mark.parametrize("loop", ["? ", ".", "a.", "\n", " \n;", "of:\n1. ", "*", "no\n"])
def test_a_loop_is_split_in_linear_time(loop):
    text = " " * 50_000 + loop * 50_000 + NO_BREAK
    assert "".join(split_sentences(text)) == text
