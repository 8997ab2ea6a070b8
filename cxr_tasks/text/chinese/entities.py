"""Typed entities, as CMeEE has them. The name of one is `type：text`."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cxr_tasks.text.chinese import layout
from cxr_tasks.text.chinese.layout import pieces, unwrapped

# CMeEE's types by MedBench's names and in its order, with CBLUE's codes and other names in use.
TYPES = {
    "药物": ("dru", "药品"),
    "医疗设备": ("equ", "设备"),
    "医院科室": ("dep", "科室"),
    "微生物类": ("mic", "微生物"),
    "身体部位": ("bod", "身体", "身体物质"),
    "医疗程序": ("pro", "医疗操作"),
    "医学检验项目": ("ite", "检验项目"),
    "症状和体征": ("sym", "临床表现", "症状", "症状体征", "症状与体征"),
    "疾病": ("dis",),
}
STANDARD_TYPES = {name: ours for ours, others in TYPES.items() for name in (ours, *others)}

_COLON = "："
_SEPARATORS = ",，;；|｜"  # not 、, which entities such as 正、侧位X线片 hold
_BETWEEN_QUOTES = re.compile(r'(?<=[”"])、? ?(?=“)|(?<=")、(?=")')
_LABELLED = re.compile(r"[^:：]{1,12}[:：]")
_TYPE_KEYS = ("type", "label", "类型", "实体类型", "类别")
_TEXT_KEYS = ("entity", "text", "name", "实体", "实体名称", "名称")

Entity = tuple[str, str]


def entities_in(text: str, own_types: Iterable[str]) -> list[Entity] | None:
    """Read entities from JSON, or from a line for each type. Return None if it is neither."""
    types = STANDARD_TYPES | {name: name for name in own_types}
    entities = _in_json(layout.json_in(text), types)
    if entities is not None or layout.is_json(text):
        return entities
    if not (sections := layout.sections(text, types)):
        return [] if layout.says_nothing(text) else None
    lines = ((heading, line) for heading, body in sections for line in _own_lines(body))
    return [(types[heading], entity) for heading, line in lines for entity in _listed(line)]


def as_names(entities: Iterable[Entity]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_COLON.join, entities)))


def as_json(entities: Iterable[Entity]) -> str:
    by_type: dict[str, list[str]] = {}
    for its_type, text in dict.fromkeys(entities):
        by_type.setdefault(its_type, []).append(text)
    return json.dumps(by_type, ensure_ascii=False)


def of_type(names: Iterable[str], its_type: str) -> list[str]:
    start = its_type + _COLON
    return [name.removeprefix(start) for name in names if name.startswith(start)]


def _in_json(value: object, types: Mapping[str, str]) -> list[Entity] | None:
    """Read lists by type, or CBLUE's objects with `type` and `entity`."""
    if isinstance(value, dict) and len(value) == 1 and not value.keys() & types.keys():
        (value,) = value.values()
    fields: list[tuple[object, object]]
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        fields = [field for each in value for field in _fields(each)]
    elif isinstance(value, dict):
        fields = list(value.items())
    else:
        return None
    entities: list[Entity] = []
    for name, its_value in fields:
        listed = list(_listed(its_value)) if isinstance(its_value, str) else its_value
        if isinstance(listed, list):
            listed = [
                _first(each, _TEXT_KEYS) if isinstance(each, dict) else each for each in listed
            ]
        texts = layout.texts_in(listed or [])
        if texts is None or not isinstance(name, str):
            return None
        its_type = types.get(name) or types.get(name.removesuffix("实体"), "")
        entities += [(its_type, text) for text in texts if not layout.says_nothing(text)]
    return entities if not entities or any(its_type for its_type, _ in entities) else None


def _fields(item: dict[object, object]) -> list[tuple[object, object]]:
    if (its_type := _first(item, _TYPE_KEYS)) is None:
        return list(item.items())
    text = _first(item, _TEXT_KEYS)
    return [(its_type, text if isinstance(text, list) else [text])]


def _first(item: Mapping[object, object], keys: Sequence[str]) -> object:
    return next((item[key] for key in keys if key in item), None)


def _own_lines(body: str) -> Iterator[str]:
    """Yield the rest of a heading's line and the list under it, but no remark that follows."""
    first, *others = body.split("\n")
    yield first
    is_open = not unwrapped(first)
    for line in others:
        if not line.strip():
            is_open = False
        elif _LABELLED.match(line) or not (is_open or layout.BULLET.match(line)):
            return
        else:
            yield layout.BULLET.sub("", line)


def _listed(line: str) -> Iterator[str]:
    for piece in pieces(unwrapped(_BETWEEN_QUOTES.sub("，", line)), _SEPARATORS):
        if (entity := unwrapped(piece)).strip("[]{}>") and not layout.says_nothing(entity):
            yield entity
