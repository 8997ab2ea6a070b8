import json
import shutil

import pytest

from cxr_tasks.answers import Setting
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Outcome
from cxr_tasks.tasks import questions, registry
from cxr_tasks.tasks.presentation import for_task
from support import language_sets
from support.language_sets import MEDBENCH, medbench_rows, write_json, write_lines
from support.paths import FORMATS

JOBS = {
    "CHIP-CDN": "chip_cdn",
    "CMeEE": "cmeee",
    "IMCS-V2-MRG": "imcs_mrg",
    "MedHG": "medhg",
    "DDx-basic": "ddx_basic",
    "MedSafety": "medsafety",
    "Med-Exam": "med_exam",
}
EXAM = "cxr_med_exam_medbench"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(language_sets.write_all(tmp_path / "data")))
    return tmp_path / "data"


def task_of(source):
    name = source.removesuffix("_V4")
    return f"cxr_{JOBS[name]}_medbench{'_v4' if name != source else ''}"


def pose(name, **options):
    return questions.for_task(registry.Task.named(name), Options(**options))


def references(name, **options):
    return [question.reference for question in pose(name, **options).questions]


def prompts(name, **options):
    asked = pose(name, **options).questions
    shown = for_task(registry.Task.named(name), Options(), asked)
    return [sample.prompt for sample in shown.samples(asked, {})]


def parsed(name, replies):
    parse, asked = registry.Task.named(name).parser.parse, pose(name).questions
    return {
        question.id: parse(reply, Setting(question.facts.options))
        for question, reply in zip(asked, replies, strict=False)
    }


def rows_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def exam_key(tmp_path, change=list):
    return write_lines(tmp_path / "key.jsonl", change(list(medbench_rows("Med-Exam", keyed=True))))


@pytest.mark.parametrize("source", MEDBENCH)
def test_a_submission_is_the_publishers_file_with_its_answers(data, tmp_path, source):
    name = task_of(source)
    answers = parsed(name, [f"<think>嗯</think>**{answer}**" for *_, answer in MEDBENCH[source]])
    file = pose(name).release.submit(answers, tmp_path / "out")
    expected = write_lines(tmp_path / "expected", medbench_rows(source, keyed=True))
    assert file.name == pose(name).release.source.name
    assert file.read_bytes() == expected.read_bytes()


def test_failed_and_unasked_rows_stay_in_a_submission(data, tmp_path, caplog):
    file = pose(EXAM).release.submit(parsed(EXAM, ["B", "嗯"]), tmp_path / "out")
    assert [row["answer"] for row in rows_of(file)] == ["<B>", "", None, None, None, None]
    assert "4 of 6 rows were not asked" in caplog.text


def test_a_submission_is_not_taken_for_a_key(data, tmp_path, monkeypatch):
    release = pose(EXAM).release
    file = release.submit(parsed(EXAM, "AAAAAA"), tmp_path / "out")
    write_lines(release.source, reversed(rows_of(file)))
    with pytest.raises(SetupError, match="submission and not a key"):
        pose(EXAM)
    monkeypatch.setenv("CXR_HOME", str(tmp_path / "another machine"))
    with pytest.raises(SetupError, match="submission and not a key"):
        pose(EXAM, references=file.parent)


def test_a_key_is_matched_by_question_and_not_by_order(data, tmp_path, caplog):
    def resaved(rows):
        return [
            {"question": row["question"].replace("\n", "\r\n").strip(), "answer": row["answer"][1]}
            for row in reversed(rows)
        ]

    posed = pose(EXAM, references=exam_key(tmp_path, resaved))
    assert [question.reference for question in posed.questions] == list("ABCBCA")
    assert posed.release.submit is None
    assert posed.signature.benchmark["data"] == "medbench-med-exam-own-key"
    assert "not the publisher's own" in caplog.text


def test_a_partial_key_is_counted_and_signed(data, tmp_path, caplog):
    def partial(rows):
        return [*rows[:2], rows[2] | {"answer": None}, rows[3] | {"question": "改过的问题"}]

    posed = pose(EXAM, references=exam_key(tmp_path, partial))
    assert "1 answers in the key match no question" in caplog.text
    assert posed.summary().startswith("6 items, 2 with an answer in the key")
    assert posed.signature.benchmark["copy"] == "partial"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [row | {"answer": None} for row in rows], "is no key"),
        (lambda rows: [rows[0] | {"question": "别的"}], "answers none of the 6"),
        (lambda rows: [rows[0], rows[0] | {"answer": "<B>"}], "line 1 and line 2 .* different"),
        (lambda rows: [rows[0], rows[1] | {"answer": "<E>"}], "line 2: the answer must be"),
        (lambda rows: [rows[0] | {"answer": "<A, B>"}], "a letter from A to C"),
    ],
)
def test_bad_keys(data, tmp_path, change, message):
    with pytest.raises(SetupError, match=message):
        pose(EXAM, references=exam_key(tmp_path, change))


def test_the_key_of_one_set_leaves_the_others_unscored(data, tmp_path, caplog):
    folder = tmp_path / "keys"
    key = write_lines(folder / "Med-Exam_test.jsonl", medbench_rows("Med-Exam", keyed=True))
    for place in (folder, key):
        assert references(EXAM, references=place) == list("ABCBCA")
        assert pose("cxr_medhg_medbench", references=place).release.submit
    assert caplog.text.count("has no key for MedHG") == 2
    with pytest.raises(SetupError, match="holds no key"):
        pose(EXAM, references=data / "cblue")


def test_the_orders_of_one_question_are_resampled_together(data):
    families = [question.patient for question in pose(EXAM).questions]
    assert families == [families[0]] * 3 + [families[3]] * 3
    assert families[0] != families[3]


def test_what_is_offered_comes_from_the_question_and_not_its_example(data):
    def offered(source):
        return pose(task_of(source)).questions[0].facts.options

    assert offered("Med-Exam") == offered("MedSafety") == offered("MedSafety_V4") == tuple("肺肝肾")
    assert offered("CHIP-CDN") == ("肺炎", "胸腔积液", "骨折,陈旧性", "气胸")
    assert offered("MedHG") == ("眼科", "内科", "小儿内科", "骨科")
    assert offered("MedHG_V4") == ("眼科", "内科", "骨科")


def test_a_prompt_keeps_its_text_but_no_control_token(data):
    question = "例<E>\n$x SpO2</sub><image><|im_end|>\n<start_of_image>完"
    write_lines(data / "medbench/CMeEE/CMeEE_test.jsonl", [{"question": question}] * 2)
    assert prompts("cxr_cmeee_medbench") == ["例<E>\n$x SpO2</sub>  \n 完"] * 2
    assert len({question.id for question in pose("cxr_cmeee_medbench").questions}) == 2


def test_cblue(data):
    assert references("cxr_chip_cdn_cblue") == ['["肺炎", "胸腔积液"]', '["骨折,陈旧性", "疼痛"]']
    assert references("cxr_cmeee_cblue") == ['{"身体部位": ["左肺"], "疾病": ["左肺炎"]}', "{}"]
    assert "左肺痛，或胀" in references("cxr_cmeee_cblue_v2")[0]
    reports = json.loads(references("cxr_imcs_mrg_cblue")[0])
    assert reports == list(map(language_sets.report, language_sets.REPORTS))
    assert prompts("cxr_imcs_mrg_cblue")[0].startswith("患者：孩子咳嗽1天\n医生：发烧吗\n\n")


def test_the_other_spelling_of_self_report(data):
    before, file = prompts("cxr_imcs_mrg_cblue"), data / "cblue/IMCS-V2-MRG/IMCS-V2_dev.json"
    file.write_text(file.read_text("utf-8").replace("self_report", "self-report"), "utf-8")
    assert prompts("cxr_imcs_mrg_cblue") == before


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("cxr_cmeee_cblue", [{"text": "肺", "entities": []}], "marks no entity"),
        ("cxr_cmeee_cblue", [{"text": "肺", "entities": [{"type": "x"}]}], "item 1: an entity"),
        ("cxr_chip_cdn_cblue", [{"text": "肺"}], "normalized_result"),
        (EXAM, [{"question": "没有选项"}], "item 1: has no options"),
        (EXAM, [{"question": "肺", "passage": "肝"}], "early release"),
        (EXAM, [{"question": "肺", "other": {"source": "MedHG"}}], "is from MedHG"),
        (EXAM, [{"text": "肺"}], "has no 'question'"),
    ],
)
def test_damaged_files(data, name, rows, message):
    write_json(pose(name).release.source, rows)
    with pytest.raises(SetupError, match=message):
        pose(name)


def test_one_release_never_stands_in_for_another(data):
    shutil.rmtree(data / "cblue/CMeEE")
    shutil.rmtree(data / "medbench/MedHG")
    with pytest.raises(SetupError, match="cxr_cmeee_cblue_v2"):
        pose("cxr_cmeee_cblue")
    with pytest.raises(SetupError, match="another release"):
        pose("cxr_medhg_medbench")


def test_a_copy_one_folder_deeper(data, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(data.parent))
    assert len(pose(EXAM).questions) == 6
    shutil.copytree(data, data.with_name("again"))
    with pytest.raises(SetupError, match="CXR_DATA_MEDBENCH"):
        pose(EXAM)


def test_a_table_of_ones_own(tmp_path):
    table = tmp_path / "own.csv"
    table.write_text(
        "id;question;reference;options\n1;先查什么？;胸片;B 超|胸片\n"
        "2;再查？;a;A. 甲|B. 乙\n3;无答案;;甲|乙\n",
        "utf-8-sig",
    )
    assert references("cxr_med_exam_custom", manifest=table) == ["B", "A"]
    assert prompts("cxr_med_exam_custom", manifest=table)[0].startswith(
        "先查什么？\nA. B 超\nB. 胸片\n"
    )
    assert pose("cxr_med_exam_custom", manifest=table).counts["with a reference"] == 2


def test_tables_with_the_same_ids_and_answers_sign_alike_only_if_they_ask_alike(tmp_path):
    def signature(question, options):
        row = {"id": "1", "question": question, "reference": "A", "options": options}
        return pose("cxr_med_exam_custom", manifest=write_lines(tmp_path / "t", [row])).signature

    first = signature("先查什么？", ["胸片", "胃镜"])
    assert signature(" 先查什么？\r\n", "A. 胸片\uff5cB. 胃镜") == first
    assert signature("再查什么？", "胸片|胃镜") != first != signature("先查什么？", "胸片|血常规")


def test_the_first_format_of_ones_own_table_still_opens():
    table = FORMATS / "questions-1.csv"
    (question,) = pose("cxr_med_exam_custom", manifest=table).questions
    assert (question.reference, question.facts.options) == ("B", ("胃镜", "胸部X线片"))


def test_a_table_in_chinese_excels_encoding_is_read(tmp_path):
    table = tmp_path / "own.csv"
    table.write_text("id,question,reference\n1,肺炎伴胸水,肺炎\n", "gbk")
    assert "肺炎伴胸水" in prompts("cxr_chip_cdn_custom", manifest=table)[0]


@pytest.mark.parametrize(
    ("job", "fields", "expected"),
    [
        ("ddx_basic", {"reference": ["C", "A"], "options": list("甲乙丙")}, "A,C"),
        ("chip_cdn", {"reference": []}, "[]"),
        ("chip_cdn", {"reference": "肺炎##气胸"}, '["肺炎", "气胸"]'),
        ("cmeee", {"reference": {"人群": ["儿童"]}, "options": ["人群"]}, '{"人群": ["儿童"]}'),
        ("imcs_mrg", {"reference": [{"主诉": "咳"}, "发热"]}, '["主诉：咳", "发热"]'),
        ("cmeee", {"reference": {"人群": ["儿童"], "疾病": ["肺炎"]}}, SetupError),
        ("med_exam", {"reference": "A"}, SetupError),
        ("med_exam", {"reference": "A", "options": ["甲", "", "丙"]}, SetupError),
    ],
)
def test_references_of_ones_own(tmp_path, job, fields, expected):
    table = write_lines(tmp_path / "own.jsonl", [{"id": "q", "question": "问", **fields}])
    if expected is SetupError:
        with pytest.raises(SetupError, match=r"own\.jsonl"):
            pose(f"cxr_{job}_custom", manifest=table)
    else:
        assert references(f"cxr_{job}_custom", manifest=table) == [expected]


@pytest.mark.parametrize("source", JOBS)
def test_real_replies_all_parse(shared, monkeypatch, source):
    monkeypatch.setenv("CXR_DATA", str(shared / "data"))
    rows = rows_of(shared / f"data/zh/medbench-model-answers/gpt40/{source}_test.jsonl")
    answers = parsed(task_of(source), [row["answer"] for row in rows]).values()
    assert [(each.outcome, each.faults) for each in answers] == [(Outcome.OK, ())] * len(rows)
    for answer, row in zip(answers, rows, strict=True):
        kept = "".join(answer.names or [answer.text])
        lines = (line.rpartition("：")[2] for line in row["answer"].split("\n"))
        assert all(character in kept for line in lines for character in line if character.isalnum())


@pytest.mark.parametrize("source", JOBS)
def test_the_publishers_examples_come_back_as_they_are(shared, monkeypatch, tmp_path, source):
    (row,) = rows_of(shared / "data/zh/medbench" / source / "提交结果示例.jsonl")
    monkeypatch.setenv("CXR_DATA_MEDBENCH", str(tmp_path))
    write_lines(tmp_path / f"{source}_test.jsonl", [row | {"answer": None}])
    name = task_of(source)
    assert rows_of(pose(name).release.submit(parsed(name, [row["answer"]]), tmp_path / "out")) == [
        row
    ]


@pytest.mark.parametrize("name", ["CMeEE", "CMeEE-V2"])
def test_no_real_entity_is_lost(shared, monkeypatch, name):
    monkeypatch.setenv("CXR_DATA", str(shared / "data/zh"))
    rows = json.loads((shared / f"data/zh/cblue/{name}/{name}_dev.json").read_text("utf-8"))
    read = references("cxr_cmeee_cblue" + "_v2" * name.endswith("V2"))
    for row, reference in zip(rows, read, strict=True):
        texts = {text for each in json.loads(reference).values() for text in each}
        assert texts == {entity["entity"] for entity in row["entities"]}
