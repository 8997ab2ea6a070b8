"""Replies that say more than their answer."""

import pytest

from cxr_tasks.answers.choices.reading import read_choices

FINDINGS = ("Atelectasis", "Cardiomegaly", "Pleural effusion", "Pneumothorax")
CHINESE = ("肺炎", "肺结核", "支气管哮喘", "肺癌", "气胸")


def rows(table):
    """Each line is the letters, or - for unreadable, and then the reply."""
    lines = (line.strip().split(" ", 1) for line in table.strip().splitlines())
    return pytest.mark.parametrize(
        ("letters", "reply"), [(x.strip("-"), reply.replace("\\n", "\n")) for x, reply in lines]
    )


@rows(r"""
    B B. Cardiomegaly\n\nThe least likely option is D.
    B **B. Cardiomegaly**\n\nOption A would be correct if there were volume loss.
    B B. Cardiomegaly\n\nAnother possible diagnosis is atelectasis.
    B B. Cardiomegaly\n\nOne might choose C, but the angles are sharp.
    B B\n\nWith a pleural line, the diagnosis would be pneumothorax.
    B B.\nStudents often pick C here.
    B (B) Cardiomegaly. The next best answer is C.
    B Answer: B\nThe answer would be D if the lung edge were visible.
    B B, because the heart is wide. In a child the likely finding is atelectasis.
    B The other options are wrong so the answer is B.
    B If I had to choose, the answer would be B.
    B I can't say for sure but the answer is B.
    B The best answer among A, B, C, and D is B.
    B Between B and C, I pick B.
    B Initially I thought the answer is A. However, the heart is large. So the answer is B.
    B The C/T ratio is increased, suggesting cardiomegaly.
    B This A-P film shows cardiomegaly.
    C B. Cardiomegaly\n\nWait, the angle is blunt. I choose C.
    C B\n\nFinal answer: C
    C Cardiomegaly. On closer look, the diagnosis is pleural effusion.
    C B. Cardiomegaly\nThe heart is borderline, and the angle blunt. Therefore, the answer is C.
    C A. Atelectasis\nVolume is kept.\nB. Cardiomegaly\nNormal size.\nC is correct.
    - B\n\nThe answer is C.
    - B\n\nC is the answer.
    - The least likely option is D.
    - If the angle were blunt, the answer would be C.
    - It is between B and C.
    - Atelectasis is a collapse of the lung.
""")
def test_an_explanation_does_not_override_the_answer(letters, reply):
    assert read_choices(reply, FINDINGS).text == letters


@rows(r"""
    B B\n解析：如果有喘息应选C。
    B <B>\n\n很多考生误选A。
    B B. 肺结核\n\n解析：A正确，应立即报告。
    B 正确答案是B。\n\n解析：若为高热，则选A。
    B B。\n年轻患者一般选C。
    B 如果要明确诊断，应选B。
    C B\n更正：答案是C
    C A. 肺炎\n没有发热，故选C。
""")
def test_nor_does_a_chinese_one(letters, reply):
    assert read_choices(reply, CHINESE).text == letters


@rows(r"""
    A,C 答案：\nA. 肺炎：发热咳嗽。\nC. 支气管哮喘：喘息。
    A,C 答案：A. 肺炎（发热），C. 支气管哮喘（喘息）
    A,C A, C\n\nA is correct because of fever. C fits the wheeze.
    A,C A. 肺炎：发热咳嗽。\nC. 支气管哮喘：喘息。
    A,B,D 答案：\nA. 肺炎\n依据：发热\nB. 肺结核\n依据：盗汗\nD. 肺癌\n依据：咯血
    A,C 答案：\n1. A. 肺炎 - 发热\n2. C. 支气管哮喘 - 喘息
    A,C 答案：\nA、肺炎：发热\nC、支气管哮喘：喘息
    A,C 答案：A. 肺炎：发热；C. 支气管哮喘：喘息\n解析：\nD. 肺癌：少见
    A,C A. 肺炎：正确\nB. 肺结核：错误\nC. 支气管哮喘：正确
    A,C A. 肺炎：发热。\nB. 肺结核：无盗汗。\nC. 支气管哮喘：喘息。\n答案：A、C
    A,C 答案：A、C\nD. 肺癌：见于老人。\nE. 气胸：突发胸痛。
    A,C <A, C>\nA. 肺炎：发热。\nC. 支气管哮喘：喘息。
    A 答案：A\nB. 肺结核：有盗汗。
    A 答案：A. 肺炎\nB. 肺结核：不符合。
    - A. 肺炎：发热。\nB. 肺结核：无盗汗。\nC. 支气管哮喘：喘息。
    - A is correct because of fever. C fits the wheeze.
""")
def test_several_explained_options_are_all_kept(letters, reply):
    assert read_choices(reply, CHINESE, several=True).text == letters


@rows(r"""
    B B. No\n\nIf there were blunting, the answer would be Yes.
    B You asked about pleural effusion. There is no pleural effusion.
    B Pleural effusion typically blunts the angles. There is no pleural effusion.
    B Pleural effusion means fluid around the lung. I see no effusion.
    B Pleural effusion would show as a meniscus, but there is no effusion here.
    B Cardiomegaly: Yes\nPleural effusion: No
    B Pleural effusion: 0
    B Is there a pleural effusion? No.
    A Pneumothorax: No\nThere is a large pleural effusion.
    A - Pneumothorax: No\n- Effusion: Yes\n\nA. Yes
    A | Pneumothorax | No |\n| Pleural effusion | Yes |
    A There is no pleural effusion on the right. There is a left pleural effusion.
    A There is a right effusion, which often accompanies heart failure.
    A The angle is blunted, in keeping with pleural effusion.
    A Pleural effusion.
    A Response: Yes
    - Is the image adequate? Yes. There is no effusion.
    - Pneumothorax: No
    - Effusion is seen as a meniscus. There is no effusion.
    - A chest X-ray is a common test for pleural effusion.
    - Does this chest X-ray show the following finding: pleural effusion
    - Is there a pleural effusion
    - Pleural effusion is best evaluated with a lateral view.
    - An X-ray can show pleural effusion.
""")
def test_present_needs_a_word_on_this_finding_in_this_image(letters, reply):
    assert read_choices(reply, ("Yes", "No"), topic="Pleural Effusion").text == letters


@rows(r"""
    A The text is consistent with the X-ray.
    A The image is consistent with the given description.
    A It matches.\nPneumothorax: No
    A Yes, although the effusion is small.
    B The text fails to match the X-ray.
    B The text is a poor match.
    B The described effusion does not match the image.
    B The text is inconsistent with the image, which shows opacity consistent with edema.
    B No, the heart is enlarged.
    - The text describes clear lungs, but the image shows opacity consistent with pneumonia.
    - The picture is consistent with infection.
    - The heart size matches, but the effusion is not mentioned.
    - The text mostly matches, except for the tube.
    - The text hardly matches.
    - Does the text match this chest X-ray
""")
def test_a_match_is_between_the_text_and_the_image(letters, reply):
    assert read_choices(reply, ("Matched", "Not matched")).text == letters


@rows(r"""
    C Edema is increased. Lines and tubes are unchanged.
    C New edema in the second image. The cardiac silhouette is stable.
    C Increased
    C Answer: increased
    C Stable cardiomegaly with worsening edema.
    C Edema and effusion have worsened. Otherwise stable.
    C The edema is worse than in the first image.
    C The lungs look worse.
    A Decreased
    A It has slightly decreased.
    A The effusion has increased and the edema has improved.
    A Heart size: stable\nEdema: improved
    B No new or worsening edema. It is unchanged.
    B The tube was removed so the answer is stable.
    B B. Stable. The effusion has increased.
    - The heart is large, unchanged.
    - Lung clarity has decreased.
    - The edema is worse in the first image.
    - In the first image, there is more edema.
    - There is a new pneumothorax.
""")
def test_a_change_is_that_of_the_finding_asked_about(letters, reply):
    assert read_choices(reply, ("Improved", "Stable", "Worsened"), topic="Edema").text == letters


@rows("""
    C P-A
    C A P/A film
    A A-P view
    A A.P.
""")
def test_a_view_is_no_letter(letters, reply):
    views = ("Anteroposterior (AP)", "Lateral", "Posteroanterior (PA)")
    assert read_choices(reply, views).text == letters
