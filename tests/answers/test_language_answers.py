import json

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.answers import PARSERS, Setting
from cxr_tasks.answers.language import (
    NO_HEADINGS,
    NOT_ASKED,
    NOT_OFFERED,
    PROSE,
    read_entities,
    read_report,
    read_terms,
)
from cxr_tasks.core.records import Outcome
from cxr_tasks.text.chinese.entities import TYPES, as_json
from cxr_tasks.text.finding_names import IDENTITY

DEPARTMENTS = ("妇科", "产科", "内科", "小儿内科", "中西医结合科", "骨折,陈旧性", "骨髓瘤(IgG型)")
OURS = [name for name in PARSERS if name.startswith("zh-")]


@pytest.mark.parametrize(
    "reply",
    [
        "妇科|产科",
        "<妇科|产科>",
        "<妇科>｜<产科>",
        "妇科##产科",
        '"妇科##产科"',
        "妇科、产科。",
        "“妇科”，“产科”，“妇科”",
        "**推荐科室：** 妇科, 产科\n\n患者怀孕了，也可以不去内科。",
        "推荐科室：妇科|产科\n理由：内科不合适。\n结果：很好",
        "分析：不是内科。\n推荐科室：妇科|产科",
        "可以去这些地方：\n1. **妇科**：看白带，不看内科\n2. 产科（如果怀孕，或备孕）",
        "- 妇科\n- 产科",
        '```json\n["妇科", "产科"]\n```',
        "['妇科', '产科']",
        '{"科室": ["妇科", "产科"], "理由": "内科不合适"}',
        '["妇科", "产科',
        "<think>内科？</think><answer>内科</answer><think>不对</think><answer>妇科；产科</answer>",
        r"\boxed{妇科|产科}",
        r"想一想，内科不对。所以答案是 $\boxed{\text{妇科、产科}}$。",
        "推荐科室：妇科、产科\n不推荐的科室：内科",
        "不建议的科室：\n- 内科\n推荐科室：\n- 妇科\n- 产科",
        "推荐科室：妇科、产科；备选科室：内科",
        '{"推荐科室": ["妇科", "产科"], "不推荐科室": ["内科"]}',
        '[{"标准词": "妇科"}, {"标准词": "产科"}]',
        '{"结果": [{"科室": "妇科", "置信度": 0.9}, {"科室": "产科", "理由": "怀孕"}]}',
        '{"科室": "妇科", "科室": "产科"}',
        "建议您挂妇科或产科就诊。",
        "根据患者的症状，推荐妇科和产科。",
    ],
)
def test_terms_as_models_write_them(reply):
    answer = read_terms(reply, DEPARTMENTS)
    assert (answer.outcome, answer.names) == (Outcome.OK, ("妇科", "产科"))


@pytest.mark.parametrize(
    ("reply", "names"),
    [
        ("小儿内科", ("小儿内科",)),
        ("建议挂小儿内科", ("小儿内科",)),
        ("神经内科", ("神经内科",)),
        ("不建议挂内科", ("不建议挂内科",)),
        ("妇科，骨折，陈旧性", ("妇科", "骨折,陈旧性")),
        ("骨髓瘤（IGG型）", ("骨髓瘤(IgG型)",)),
        ("没有对应的标准化实体", ()),
        ("[]", ()),
        ("无汗", ("无汗",)),
    ],
)
def test_a_term_is_never_guessed(reply, names):
    answer = read_terms(reply, DEPARTMENTS)
    assert (answer.outcome, answer.names) == (Outcome.OK, names)
    assert (NOT_OFFERED in answer.faults) == bool(set(names) - set(DEPARTMENTS))


def test_brackets_and_commas_inside_terms_stay():
    assert read_terms("截瘫[双下肢瘫痪]##引流,心下型").names == ("截瘫[双下肢瘫痪]", "引流,心下型")
    assert read_terms("瘤(IgG,λ型)，癌").names == ("瘤(IgG,λ型)", "癌")


def test_prose_is_counted():
    assert read_terms("妇科\n这很常见。不必担心。", DEPARTMENTS).faults == (PROSE,)


@pytest.mark.parametrize("read", [read_terms, read_entities])
@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (" \n", Outcome.EMPTY),
        ("<think>疾病：肺炎", Outcome.EMPTY),
        ("抱歉，我无法提供医疗建议。", Outcome.REFUSED),
        ("这个问题很复杂。需要更多信息。", Outcome.UNREADABLE),
        ("答案如下：", Outcome.UNREADABLE),
        ('[{"疾病": {"甲": 1}, "乙": 2}]', Outcome.UNREADABLE),
    ],
)
def test_a_failed_reply_names_nothing(read, reply, outcome):
    answer = read(reply)
    assert (answer.outcome, answer.names) == (outcome, ())
    assert bool(answer.cut_off) == reply.startswith("<think>")


@pytest.mark.parametrize(
    "reply",
    [
        "药物：  \n身体部位：左肺, 右肺  \n疾病：肺炎",
        "药物：“”\n身体部位：“左肺”、“右肺”\n疾病：“肺炎”",
        "药物：无\n身体部位：“左肺，右肺”\n疾病：肺炎。\n\n以上是全部实体，请核对。",
        "身体部位实体：左肺，右肺\n疾病实体：肺炎\n药物实体：\n注：没有药物",
        "身体部位：左肺，右肺\n疾病：肺炎\n药物：\n\n希望有帮助",
        "1. **身体部位**：\n   - 左肺\n   - 右肺\n2. **疾病（dis）**: 肺炎",
        "### 身体部位\n- 左肺\n- 右肺\n### 疾病\n肺炎",
        "<身体部位：左肺；右肺；疾病：肺炎>",
        "身体部位：左肺\r\n身体部位：右肺\r\n疾病：肺炎",
        '{"身体部位": ["左肺", "右肺"], "dis": "肺炎", "药物": null}',
        '[{"身体部位": ["左肺", "右肺"]}, {"疾病": ["肺炎"]}]',
        '{"身体部位": ["左肺", "右肺"]}\n{"疾病": ["肺炎"]}',
        '{"身体部位": ["左肺"], "身体部位": ["右肺"], "疾病": [{"实体": "肺炎"}]}',
        '[{"类型": "身体部位", "实体": ["左肺", "右肺"]}, {"类型": "疾病", "实体": "肺炎"}]',
        '{"bod": ["左肺", "右肺"], "疾病": ["肺炎"], "药物": ["',
        '{\n "身体部位": [\n  "左肺",\n  "右肺"\n ],\n "疾病": [\n  "肺炎"',
        '{"entities": [{"type": "bod", "entity": "左肺"}, {"type": "bod", "entity": "右肺"},'
        ' {"type": "dis", "entity": "肺炎"}]}',
    ],
)
def test_entities_as_models_write_them(reply):
    answer = read_entities(reply)
    assert answer.outcome is Outcome.OK
    assert answer.names == ("身体部位：左肺", "身体部位：右肺", "疾病：肺炎")


def test_an_entity_keeps_its_own_marks():
    names = read_entities("医疗程序：正、侧位片, 1.5T磁共振, 抗“O”\n症状：<5岁发病, 无汗").names
    assert [name.partition("：")[2] for name in names] == [
        *("正、侧位片", "1.5T磁共振", "抗“O”", "<5岁发病", "无汗")
    ]


def test_only_the_types_asked_for_count():
    answer = read_entities("疾病：肺炎\n人群：儿童\n药物：青霉素", ("人群", "药物"))
    assert (answer.names, answer.faults) == (("人群：儿童", "药物：青霉素"), (NOT_ASKED,))


@pytest.mark.parametrize(
    "reply",
    [
        "主诉：咳嗽。\n诊断：感冒。\n建议：多喝水。 休息。",
        "报告如下：\n\t主诉：“咳嗽。”  \n\t诊断：“感冒。”\n\t建议：多喝水。\n休息。",
        "(1)主诉：咳嗽。(5)诊断：感冒。(6)建议：多喝水。 休息。",
        "## 主诉\n咳嗽。\n\n## 初步诊断\n感冒。\n\n---\n**建议**:\n1. 多喝水。\n2. 休息。",
        "【诊断】感冒。\n【主诉】咳嗽。\n【建议】多喝水。 休息。",
        '{"主诉": "咳嗽。", "诊断": "感冒。", "建议": ["多喝水。", "休息。"]}',
    ],
)
def test_a_report_loses_only_its_layout(reply):
    assert read_report(reply).text == "主诉：咳嗽。\n诊断：感冒。\n建议：多喝水。 休息。"


def test_a_report_gets_no_heading_that_it_did_not_write():
    assert read_report("现病史：外院诊断：肺炎，建议").text == "现病史：外院诊断：肺炎，建议"
    assert read_report("孩子感冒了").faults == (NO_HEADINGS,)
    assert read_report("对不起，我不能诊断。").outcome is Outcome.REFUSED


@pytest.mark.parametrize("name", ["zh-choice", "zh-choices"])
def test_a_choice_is_signed_with_the_labeller_that_helps_to_read_it(name):
    assert PARSERS[name].identity.endswith(IDENTITY)


BITS = [
    *"<>[]{}“”\"'，,、|：:\n 。*-（）AB肺\ud800\\",
    "##",
    "疾病",
    "主诉",
    "妇科",
    "答案",
    "null",
]


@pytest.mark.parametrize("name", OURS)
@given(st.lists(st.sampled_from(BITS), max_size=30).map("".join))
def test_no_reply_raises_or_cannot_be_saved(name, reply):
    answer = PARSERS[name].parse(reply, Setting(DEPARTMENTS))
    answer.text.encode()
    assert answer.outcome is Outcome.OK or not answer.names


@pytest.mark.parametrize("name", OURS[2:])
@pytest.mark.parametrize("loop", ["[", '{"a":', "“", "疾病：", "妇科、", "主诉\n", " ", "答案："])
def test_looping_replies(name, loop):
    answer = PARSERS[name].parse(loop * 5000, Setting(DEPARTMENTS))
    assert len(answer.names or ()) <= 1


TEXTS = st.text('肺炎，、“”"[]<> X1.', min_size=1).map(lambda text: f"左{text}右")


@given(st.lists(st.tuples(st.sampled_from(list(TYPES)), TEXTS), unique=True))
def test_json_carries_any_entity_and_term(entities):
    assert set(read_entities(as_json(entities)).names) == set(map("：".join, entities))
    terms = [text for _, text in entities]
    assert set(read_terms(json.dumps(terms)).names) == set(terms)
