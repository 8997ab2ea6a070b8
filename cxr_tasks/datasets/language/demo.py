"""A few invented items of each kind, written by a language model. They measure nothing."""

from pathlib import Path

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.records import Item

VERSION = 1

_TESTS = ("胸部X线片", "脑电图", "胃镜", "骨密度测定")
_SIGNS = ("肋膈角变钝", "患侧叩诊浊音", "患侧叩诊鼓音", "可见脏层胸膜线")

# Each is a text, its reference and its options.
_ITEMS: dict[str, list[tuple[str, str, tuple[str, ...]]]] = {
    "choice": [
        ("怀疑气胸时，应先做哪项检查？", "A", _TESTS),
        ("怀疑癫痫时，应先做哪项检查？", "B", _TESTS),
        ("怀疑胃溃疡时，哪项检查最能确诊？", "C", _TESTS),
        ("怀疑骨质疏松时，应先做哪项检查？", "D", _TESTS),
    ],
    "choices": [
        ("哪些表现支持胸腔积液？", "A,B", _SIGNS),
        ("哪些表现支持单纯性气胸？", "C,D", _SIGNS),
        ("哪些检查要用到X线？", "A,D", _TESTS),
    ],
    "terms": [
        ("右下肺炎伴胸水", "肺炎##胸腔积液", ("肺炎", "肺不张", "胸腔积液", "气胸")),
        ("慢阻肺", "慢性阻塞性肺病", ("支气管哮喘", "慢性阻塞性肺病", "肺结核")),
        ("左侧第五肋骨折并气胸", "肋骨骨折##气胸", ("气胸", "锁骨骨折", "肋骨骨折")),
    ],
    "entities": [
        ("患儿因肺炎口服阿莫西林。", "疾病：肺炎\n药物：阿莫西林", ()),
        ("他咳嗽、发热三天，到呼吸科就诊。", "症状和体征：咳嗽，发热\n医院科室：呼吸科", ()),
        ("痰培养检出肺炎链球菌。", "医学检验项目：痰培养\n微生物类：肺炎链球菌", ()),
    ],
    "report": [
        (
            "患者：孩子咳嗽两天了，不发烧。\n医生：做过检查吗？以前身体怎样？\n患者：没查过，一直挺好。\n"
            "医生：像是感冒。多喝水，咳得厉害了就来医院。",
            "主诉：咳嗽两天。\n现病史：患儿咳嗽两天，无发热。\n辅助检查：无。\n既往史：体健。\n"
            "诊断：感冒。\n建议：多喝水，加重时就医。",
            (),
        ),
        (
            "患者：孩子烧了三天，胸片说右肺有片影。\n医生：有别的病吗？\n患者：有湿疹。\n"
            "医生：考虑肺炎，今天就去儿科看。",
            "主诉：发热三天。\n现病史：患儿发热三天。\n辅助检查：胸片示右肺片影。\n既往史：湿疹。\n"
            "诊断：肺炎。\n建议：当天到儿科就诊。",
            (),
        ),
    ],
}
KINDS = tuple(_ITEMS)


def read(kind: str, request: Request) -> Release:
    items = [Item(f"invented-{number}", *item) for number, item in enumerate(_ITEMS[kind], start=1)]
    return Release(f"demo-{kind}.{VERSION}", Path(__file__), items=items)
