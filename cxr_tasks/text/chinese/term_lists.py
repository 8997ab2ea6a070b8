"""Lists of terms, such as standard diagnoses or departments."""

import re
from collections.abc import Iterator, Mapping, Sequence

from cxr_tasks.text.chinese import layout
from cxr_tasks.text.chinese.layout import folded, pieces, unwrapped

JOINER = "##"

_SEPARATORS = ",，、;；|｜"
_MOST_PARTS = 6  # of one offered term that has separators inside it
_LABEL = re.compile(
    r"(?:科室|术语|标准词|答案|答|结果|如下|[Aa]nswer)(?:应该|应)?[是为]?[ \t]{0,3}[:：]"
)
# A label such as 不推荐的科室：, with all under it up to the next label or paragraph.
_ASIDE = r"(?:不(?:推荐|建议|需|考虑|合适|适合|选|匹配|相关)|无需|排除)"
_SECOND_BEST = r"(?!\A)(?:[备次可]选|其[他它])"  # unless the reply opens with it
_SET_ASIDE = re.compile(
    rf"(?<![^\n。，,；; (（])[^\n。，,；; :：]{{0,6}}(?:{_ASIDE}|{_SECOND_BEST})"
    rf"[^\n。，,；;:：]{{0,8}}[:：]\s?"
    r"[^\n。；;]*(?:\n[^\n:：]+$)*",
    re.MULTILINE,
)
# Too long for a term, or a sentence, or the opening of one.
_PROSE = re.compile(r"\A.{61}|。|\A(?:根据|基于|综上|因此|所以|好的)", re.DOTALL)
_GLOSS = re.compile(r"[:：(（]| [-—]")
# A sentence of only these words and offered terms recommends those terms. None of them negates.
_FILLER = re.compile(
    "建议|推荐|患者|可以|应该|应当|首先|首选|优先|考虑|前往|选择|就诊|挂号|检查|进行|进一步|以及|或者|答案"
    "|科室|门诊|标准词|归一化|术语|结果|对应|匹配|正确|合适|最终|[您你我该应可先挂去到看选是为和或及与的最后号]"
    r"|theanswer(?:is|sare)|and|[\"'“”<>]"
)

Known = Mapping[str, str]  # each offered term, by its folded form


def terms_in(text: str, offered: Sequence[str]) -> tuple[list[str], bool]:
    """Read the distinct terms, spelled as `offered`, and tell whether prose was passed over."""
    known = {folded(term): term for term in offered}
    names, has_prose = _names_in(text, known)
    # Offered terms may differ only in case or width.
    spelled = (name if name in offered else known.get(folded(name), name) for name in names)
    return list(dict.fromkeys(spelled)), has_prose


def _names_in(text: str, known: Known) -> tuple[list[str], bool]:
    value = layout.json_in(text)
    for _ in range(2):  # as in {"结果": [{"标准词": "肺炎"}]}
        if isinstance(value, dict | list):
            items = value if isinstance(value, list) else [value]
            value = [term for item in items for term in _terms_of(item)]
    if (listed := layout.texts_in(value)) is not None:
        parts = (part.strip() for each in listed for part in each.split(JOINER))
        return list(filter(None, parts)), False
    if layout.is_json(text):
        return [], True
    kept = _answer_lines(_SET_ASIDE.sub("", text))
    lines = [unwrapped(layout.BULLET.sub("", line)) for line in kept]
    written = [name for line in lines for name in _in_line(line, known)]
    names = [name for name in written if not layout.says_nothing(name)]
    terms = [name for name in names if folded(name) in known or not _PROSE.search(name)]
    return terms, len(terms) < len(names) or not written


def _terms_of(item: object) -> list[object]:
    """List an object's one field that holds the answer; [None] if there is no telling which."""
    if not isinstance(item, dict):
        return [item]
    labels = {f"{key}:".capitalize(): value for key, value in item.items()}
    keys = [
        key for key in labels if not (layout.REMARK.match(key) or _SET_ASIDE.search(f"\n{key}"))
    ]
    if len(keys) > 1:
        keys = [key for key in keys if _LABEL.search(key)]
    value = labels[keys[0]] if len(keys) == 1 else None
    return value if isinstance(value, list) else [value]


def _answer_lines(text: str) -> list[str]:
    """List the lines after the last label such as 推荐科室：, or else all up to an explanation."""
    remark = layout.REMARK.search(text, 1)
    before = text[: remark.start()] if remark else text
    for part in (before.rstrip(), text.rstrip()):
        if labels := [label for label in _LABEL.finditer(part) if label.end() < len(part)]:
            answer = layout.REMARK.split(part[labels[-1].end() :], maxsplit=1)[0]
            before = re.split(r"\n\s*\n", answer.strip(), maxsplit=1)[0]
            break
    lines = [line.strip() for line in before.split("\n")]
    return [line for line in lines if line and not line.endswith((":", "：")) and line[:2] != "# "]


def _in_line(line: str, known: Known) -> Iterator[str]:
    if JOINER in line:  # then its commas are part of the terms
        parts = [unwrapped(part).strip('"') for part in line.split(JOINER)]
    elif (term := _glossed(line, known)) and _GLOSS.search(line) and line[len(term)] in ":： ":
        parts = [term]
    else:
        parts = list(_rejoined([unwrapped(part) for part in pieces(line, _SEPARATORS)], known))
    for part in filter(None, parts):
        yield from _offered_in(part, known) or [part]
    if not line:
        yield ""  # bare brackets, which are an empty list


def _rejoined(parts: Sequence[str], known: Known) -> Iterator[str]:
    """Join the parts of each offered term that has a comma inside it."""
    start = 0
    while start < len(parts):
        sizes = range(min(_MOST_PARTS, len(parts) - start), 1, -1) if known else ()
        size = next((n for n in sizes if folded(",".join(parts[start : start + n])) in known), 1)
        yield ",".join(parts[start : start + size])
        start += size


def _offered_in(part: str, known: Known) -> list[str]:
    """List the offered terms that it names and then explains, or recommends in a plain sentence."""
    if not known or folded(part) in known:
        return []
    if term := _glossed(part, known):
        return [term]
    rest, found = folded(part), []
    for key in sorted((key for key in known if key in rest), key=len, reverse=True):
        if key in rest:
            found.append(known[key])
            rest = rest.replace(key, "")
    return [] if _FILLER.sub("", rest) else found


def _glossed(text: str, known: Known) -> str:
    gloss = _GLOSS.search(text)
    term = text[: gloss.start()] if gloss else ""
    return term if term and folded(term) in known else ""
