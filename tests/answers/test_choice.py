import json

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.answers.choices.reading import read_choices
from cxr_tasks.core.records import Outcome

FINDINGS = ("Pneumothorax", "Pleural effusion", "Cardiomegaly", "Edema")
SETS = ("Edema, Mass", "Cardiomegaly, Pleural effusion", "Fracture, Nodule", "Edema, Fracture")
VIEWS = ("Posteroanterior (PA)", "Anteroposterior (AP)", "Lateral")
CHANGES = ("Improved", "Stable", "Worsened")
CHINESE = ("A. 右气胸", "B. 右胸腔积液", "C. 右肺炎", "D. 肺梗死", "E. 胸膜炎")
ECHO = "A. Pneumothorax\nB. Pleural effusion\nC. Cardiomegaly\nD. Edema"


def read(reply, options=FINDINGS, **settings):
    answer = read_choices(reply, options, **settings)
    return answer.text or answer.outcome.value


def cases(text):
    return [line.strip().replace("\\n", "\n") for line in text.strip().splitlines()]


BY_LETTER = cases(r"""
    C
    c
    C.
    (C)
    c)
    [C]
    <C>
    **C**
    __C__
    "C"
    `C`
    Ｃ
    （Ｃ）。
    C. Cardiomegaly
    C) Cardiomegaly.
    C: Cardiomegaly
    C Cardiomegaly
    **C. Cardiomegaly**
    Option C
    Answer: C
    answer: c
    Answer:C
    **Answer:** C
    ### Answer\nC
    The answer is C
    The answer is C.
    The answer is: **C**
    The answer is (c).
    The correct answer is option C, since A and B would show a pleural line.
    The best answer to this question is C. A pneumothorax would look different.
    A large heart is seen, so the answer is C.
    A large heart is seen. C
    I would choose C over A.
    I'd go with C.
    I think it's C.
    C is correct.
    C is the best answer, as A needs a pleural line.
    C, because the heart is large.
    C because A would be dark.
    C, not A.
    Not A; C.
    It is not A, B or D. It is C.
    C rather than D
    A is wrong. C is right.
    A and B can be excluded, which leaves C.
    I don't think the answer is A. C fits.
    Answer: C, A is wrong.
    Is it A? No. The answer is C.
    The answer is A. Wait, the heart is large, so the answer is C.
    Answer: A\nFinal answer: C
    \boxed{C}
    $\boxed{\text{C}}$
    A or B at first sight, but in the end $$\boxed{\textbf{(C)}}$$ holds.
    {"answer": "C"}
    {"reasoning": "The answer is A or B at first sight", "answer": "C"}
    ```json\n{"final_answer": "c"}\n```
    {'answer': 'C'}
    ["C"]
    <think>A? B?</think><answer>A, C</answer><think>Not A.</think><answer>C</answer>
    The answer is A, I guess.</think>C
    <|begin_of_box|>C<|end_of_box|>
    C<|im_end|>
    <b>C</b>
    C\n\nQuestion: Which view?\nAnswer: A
    C. Cardiomegaly\n\nExplanation:\nA. Pneumothorax: needs a line.\nD. Edema: would be hazy.
    A. Pneumothorax: no line.\nB. Pleural effusion: absent\nC. Cardiomegaly: seen\nD. Edema: none
    A. Pneumothorax ❌\nB. Pleural effusion ❌\nC. Cardiomegaly ✅\nD. Edema ❌
    A would be dark and B white.\n\n**C**
    There are no Kerley B lines, e.g. at the bases, and vitamin D is of no help. C.
    I cannot give a diagnosis, but the answer is C.
    Ans: C
    C (A is wrong)
    The most likely finding is **C**.\n\nThere is no pneumothorax (A), or edema (D).
    Let's take each option:\n* **A.** A line.\n* **B.** Blunting.\nSo the best answer is **C**.
    答案：C
    答案是C。
    答案为：【C】
    答：<C>
    选C
    我选择C项。
    A项错误，故选C。
    不选A，选C
    正确答案是 C，A、B错误。
    B超未见异常，C正确
""")


@pytest.mark.parametrize("reply", BY_LETTER)
def test_a_letter_is_read_however_it_is_given(reply):
    assert read(reply) == "C"
    if "Pneumothorax" not in reply:
        assert read(reply, ()) == "C"


@pytest.mark.parametrize(
    "reply",
    cases(r"""
        A or C
        A/C
        A, C
        AC
        A and C
        Either A or C.
        The answer is A or C.
        answer: a, c
        A or E
        E
        It could be A. It could be C.
        Answer: A. Or maybe C.
        The answer is A, but it could also be C.
        The answer is A. C is also possible.
        If it is upright, the answer is A. If it is supine, the answer is C.
        \boxed{A} or \boxed{C}
        A. Cardiomegaly
        A. Pneumothorax\nB. Pleural effusion
        A. Pneumothorax\nC. Cardiomegaly
        Pneumothorax or edema
        Cardiomegaly and edema.
        Possibly an effusion, or perhaps a big heart.
        Not A.
        There is no pneumothorax.
        A chest X-ray is shown.
        None of the above.
        I do not know.
        I cannot tell whether there is edema.
        N/A
        A: B
        The image shows cardiomegaly with edema.
        A.\nB.\nC.\nD.
        A: 60%, B: 40%
        A. I can't be sure, maybe B.
        The answer is A, although B is possible.
        B. Pleural effusion ❌
        答案：A或C
        不是A
    """),
)
def test_a_hedge_or_no_choice_is_unreadable(reply):
    assert read(reply) == "unreadable"


@pytest.mark.parametrize(
    ("options", "reply", "letter"),
    [
        (FINDINGS, "A small effusion", "B"),
        (FINDINGS, "Answer: A small effusion.", "B"),
        (FINDINGS, "A pneumothorax", "A"),
        (FINDINGS, "A cardiomegaly", "C"),
        (FINDINGS, "A is my answer", "A"),
        (FINDINGS, "pleural effusion.", "B"),
        (FINDINGS, "The heart is enlarged. No edema or pneumothorax.", "C"),
        (FINDINGS, "The answer is edema. Cardiomegaly would be rounder.", "D"),
        (FINDINGS, "Most likely pulmonary oedema", "D"),
        (FINDINGS, ECHO, "unreadable"),
        (FINDINGS, f"{ECHO}\nB", "B"),
        (FINDINGS, f"A\n\n{ECHO}", "A"),
        (FINDINGS, f"Which is it?\n{ECHO}\nAnswer: D", "D"),
        ((), "A small effusion", "unreadable"),
        ((), "A. Mass\nB. Nodule\nC. Hernia", "unreadable"),
        ((), "A. Mass\nB. Nodule\nAnswer: B", "B"),
        ((), "B. Nodule", "B"),
        ((), "A. Mass B. Nodule C. Hernia", "unreadable"),
        (FINDINGS, "The X-ray shows cardiomegaly (option C). Edema would be hazy.", "C"),
        (CHANGES, "Aeration has increased.", "unreadable"),
        (SETS, "pleural effusion and cardiomegaly", "B"),
        (SETS, "Edema, Fracture", "D"),
        (SETS, "Edema, Mass, Fracture", "unreadable"),
        (SETS, "Edema", "unreadable"),
        (SETS, "D. Edema, Fracture", "D"),
        (VIEWS, "PA", "A"),
        (VIEWS, "This is an AP view.", "B"),
        (VIEWS, "A lateral view", "C"),
        (VIEWS, "B. Anteroposterior (AP)", "B"),
        (VIEWS, "A PA film with bilateral effusions along the lateral ribs", "A"),
        (VIEWS, "It is not a lateral view; it is posterior-anterior.", "A"),
        (VIEWS, "PA and lateral", "unreadable"),
        (("Lateral", "Frontal"), "A PA view.", "B"),
        (CHANGES, "The effusion has gotten worse.", "C"),
        (CHANGES, "There is no change.", "B"),
        (CHANGES, "It has not improved, and is unchanged.", "B"),
        (CHANGES, "Stable or improved", "unreadable"),
        (CHANGES, "It has not worsened.", "unreadable"),
        (("Matched", "Not matched"), "Not matched.", "B"),
        (("Matched", "Not matched"), "Yes.", "A"),
        (("Matched", "Not matched"), "The text does not match the image.", "B"),
        (("Matched", "Not matched"), "The text matches the image.", "A"),
        (("Matched", "Not matched"), "There is no effusion.", "unreadable"),
        (("Hepatitis B", "Hepatitis A"), "hepatitis A", "B"),
        (("B", "A", "O"), "A", "A"),
        (("5 mg", "2.5 mg"), "2.5 mg", "B"),
        (CHINESE, "该患者的诊断是右肺炎。", "C"),
        (CHINESE, "D、肺梗死", "D"),
    ],
)
def test_an_option_is_read_from_its_words(options, reply, letter):
    assert read(reply, options) == letter


@pytest.mark.parametrize(
    ("reply", "word"),
    [
        ("yes", "Yes"),
        ("No.", "No"),
        ("NO", "No"),
        ("Yes, there is no doubt about it.", "Yes"),
        ("No, there is a pneumothorax instead.", "No"),
        ("No - not present", "No"),
        ("The answer is no.", "No"),
        ('{"answer": true}', "Yes"),
        ("There is no effusion", "No"),
        ("No pleural effusion is seen.", "No"),
        ("A small effusion", "Yes"),
        ("No pneumothorax, but there is a left effusion.", "Yes"),
        ("The heart is enlarged, without pleural fluid.", "No"),
        ("The chest X-ray is normal.", "No"),
        ("是的", "Yes"),
        ("Absent.", "No"),
        ("Yes. No.", None),
        ("There is no pneumothorax.", None),
        ("An effusion cannot be excluded.", None),
        ("Yes and no.", None),
        ("yes/no", None),
        ("No idea", None),
        ("Is there a pleural effusion?", None),
    ],
)
@pytest.mark.parametrize("options", [("Yes", "No"), ("No", "Yes")])
def test_yes_and_no(options, reply, word):
    expected = "AB"[options.index(word)] if word else "unreadable"
    assert read(reply, options, topic="Pleural Effusion") == expected


def test_without_a_topic_a_sentence_must_point_one_way():
    assert read("There is no effusion", ("Yes", "No")) == "B"
    assert read("No pneumothorax, but there is an effusion.", ("Yes", "No")) == "unreadable"


@pytest.mark.parametrize(
    ("reply", "letters"),
    [
        ("<A, B>", "A,B"),
        ("<E>", "E"),
        ("答案：<B，A，D>", "A,B,D"),
        ("答案：ACD", "A,C,D"),
        ("选Ａ、Ｃ和Ｅ。", "A,C,E"),
        ("A. 右气胸\nC. 右肺炎", "A,C"),
        ("A正确。B错误。C正确。", "A,C"),
        ("The answers are A and C, not B.", "A,C"),
        ('["A", "D"]', "A,D"),
        ("A B", "A,B"),
        ("A或B", "unreadable"),
        ("<A, F>", "unreadable"),
    ],
)
def test_several_letters(reply, letters):
    assert read(reply, CHINESE, several=True) == letters


@pytest.mark.parametrize(
    ("reply", "outcome", "cut_off"),
    [
        (" \n", Outcome.EMPTY, None),
        ("<think>The answer is C, unless", Outcome.EMPTY, True),
        ("I'm sorry, I can't interpret medical images such as edema.", Outcome.REFUSED, None),
        ("Please consult a radiologist.", Outcome.REFUSED, None),
        ("抱歉，我无法提供医疗建议。", Outcome.REFUSED, None),
        ("<answer>C", Outcome.OK, True),
    ],
)
def test_outcomes(reply, outcome, cut_off):
    answer = read_choices(reply, FINDINGS)
    assert (answer.outcome, answer.cut_off) == (outcome, cut_off)


def test_published_replies_all_parse(shared):
    folder = shared / "data/zh/medbench-model-answers/gpt40"
    for name in ("DDx-basic", "Med-Exam", "MedSafety"):
        for line in (folder / f"{name}_test.jsonl").read_text("utf-8").splitlines():
            row = json.loads(line)
            answer = read_choices(row["answer"], row.get("options") or (), several="DDx" in name)
            assert answer.text == row["answer"].strip("<>").replace(" ", "")


PIECES = st.sampled_from([*BY_LETTER, *FINDINGS, " or ", "\n", "not ", "<answer>", "\\boxed{", "A"])


@given(st.lists(PIECES | st.text(max_size=5)).map("".join), st.lists(st.text()), st.booleans())
def test_any_reply_gives_letters_on_offer_or_a_failure(reply, options, several):
    answer = read_choices(reply, options, several=several)
    assert bool(answer.names) == (answer.outcome is Outcome.OK)
    assert all(ord(letter) - ord("A") < (len(options) or 26) for letter in answer.names)
    assert several or len(answer.names) <= 1


@given(st.permutations(FINDINGS), st.sampled_from(FINDINGS), st.text(max_size=40))
def test_reasoning_and_the_order_of_options_change_nothing(options, right, thought):
    letter = "ABCD"[options.index(right)]
    for said in (letter, right, f"{letter}. {right}"):
        assert read(f"<think>{thought.replace('<', '')}</think>{said}", options) == letter
