"""The layout of Chinese answers: JSON, quotes and brackets, lists and headings."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from cxr_tasks.text.characters import printable
from cxr_tasks.text.embedded_json import whole_json

_LAYOUT = re.compile(r"\*\*|```(?:json|text|plaintext)?|`")
_LATEX_TEXT = re.compile(r"\\text\{([^{}]*)\}")
_OPENING = re.compile(r"[\[{]")
_WRAPPERS = dict(zip("<《＜〈[【{“‘「\"'", ">》＞〉]】}”’」\"'", strict=True))
_MOST_WRAPPERS = 4
_OPENERS, _CLOSERS = "(（[【“", ")）]】”"
BULLET = re.compile(r"\A\s*(?:[-*•·]\s+|[-•](?![\x00-\x7f])|\d{1,2}(?:[.．、](?!\d)|[)）])\s*)")
_NOTHING = re.compile(
    r"(?:[\u4e00-\u9fff]{0,8}(?:没有|无|未[找提发识][到及现别])[\u4e00-\u9fff]{0,10}(?:实体|标准词|术语)"
    r"|暂?无|没有|空|无相关|未提及|未提到|none|null|n/a|[-—/]*)",
    re.IGNORECASE,
)
REMARK = re.compile(
    r"^[ \t#>(（*-]{0,8}"
    r"(?:注|注意|备注|说明|解释|解析|理由|推荐理由|原因|分析|Note|Explanation)[:：]",
    re.MULTILINE,
)


def without_markup(text: str) -> str:
    """Remove Markdown's marks, and any \\boxed{} or angle brackets round the answer."""
    _, boxed, rest = text.rpartition("\\boxed{")
    if boxed:
        text = _LATEX_TEXT.sub(r"\1", rest[: _closing_place(rest, "{", "}", 0)])
    text = _LAYOUT.sub("", text).replace("\r\n", "\n").strip()
    if text[:1] == "<" and _closing_place(text, "<", ">") == len(text) - 1:
        return text[1:-1].strip() or text
    return text


def says_nothing(text: str) -> bool:
    """Tell whether it is a way to write an empty list. 无汗 is a symptom, and is not."""
    return bool(_NOTHING.fullmatch(unwrapped(text)))


def json_in(text: str) -> object:
    """Read the list or object that runs from the first bracket to the last, or return None."""
    if opening := _OPENING.search(text):
        return whole_json(text[opening.start() : text.rfind(_WRAPPERS[opening[0]]) + 1])
    return None


def is_json(text: str) -> bool:
    """Tell whether all of it is JSON with an object in it, and so is junk if read as lines."""
    return text[:1] in ("[", "{") and text[-1] in "]}" and "{" in text and bool(json_in(text))


def texts_in(value: object) -> list[str] | None:
    """Return the trimmed texts of a JSON list of texts, or None for any other value."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return [text for each in value if (text := printable(each).strip())]
    return None


def folded(name: str) -> str:
    """Fold a name for looking it up, so that width, case and spacing make no difference."""
    plain = unicodedata.normalize("NFKC", name[:1000]).casefold()
    return "".join(plain.split()).replace("、", ",").replace(";", ",")


def unwrapped(text: str, trimmed: str = "。.,，;；") -> str:
    """Remove the quotes and brackets round all of it, even if it was cut off inside them."""
    for _ in range(_MOST_WRAPPERS):
        text = text.strip().rstrip(trimmed).rstrip()
        opener = text[:1]
        if opener not in _WRAPPERS:
            break
        end = _closing_place(text, opener, _WRAPPERS[opener])
        if end == len(text) - 1:
            text = text[1:-1]
        elif end is None and not (opener == "<" and text[1:2].isdigit()):
            text = text[1:]
    return text.strip()


def pieces(line: str, separators: str) -> Iterator[str]:
    """Cut a line at those separators that stand outside brackets and quotes."""
    depth, start, is_quoted = 0, 0, False
    for mark in re.finditer(f'[{re.escape(separators + _OPENERS + _CLOSERS)}"]', line):
        if mark[0] == '"':
            is_quoted = not is_quoted
        elif mark[0] in _OPENERS:
            depth += 1
        elif mark[0] in _CLOSERS:
            depth = max(depth - 1, 0)
        elif not depth and not is_quoted:
            yield line[start : mark.start()]
            start = mark.end()
    yield line[start:]


def sections(text: str, headings: Iterable[str]) -> list[tuple[str, str]]:
    """List each heading that begins a line or a sentence, with its text up to the next."""
    names = "|".join(map(re.escape, sorted(headings, key=len, reverse=True)))
    pattern = (
        r"(?:^|(?<=[\s。；;，,{<”]))(?:#{1,6} ?|[-*•] ?)?"
        r"(?:[(（]?[1-9一二三四五六七八九][.、)）] ?)?"
        rf"(?P<open>[【\[])?[\"'“]?(?P<name>{names})"
        r"(?:类?实体)?(?: ?[(（][\w ]{1,30}[)）])?[\"'”]?"
        r"(?:[】\]]? {0,3}[:：]|(?(open)[】\]]|(?P<alone>[ \t]{0,3}$)))"
    )
    found = [
        match
        for match in re.finditer(pattern, text, re.MULTILINE)
        if match["alone"] is None or text[max(match.start() - 1, 0) : match.start()] in ("", "\n")
    ]
    ends = [*(match.start() for match in found[1:]), len(text)]
    return [(each["name"], text[each.end() : end]) for each, end in zip(found, ends, strict=False)]


def _closing_place(text: str, opener: str, closer: str, start: int = 1) -> int | None:
    depth = 1
    for mark in re.compile(f"[{re.escape(opener)}{re.escape(closer)}]").finditer(text, start):
        depth += -1 if mark[0] == closer else 1
        if not depth:
            return mark.start()
    return None
