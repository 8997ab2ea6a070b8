"""Move each box's mark into the sentence that it belongs to, and take its wrapping away."""

import re

from cxr_tasks.answers.boxes import scanning
from cxr_tasks.answers.boxes.captions import POINTING
from cxr_tasks.answers.boxes.scanning import CAPTION, MARK, MARKS
from cxr_tasks.text.sentences import NO_BREAK, split_sentences

_RUN = re.compile(
    rf"({MARK}(?:(?:[ \t,;\[\]]|and\b|\n\s*+(?=\[?{MARK}[ ,\]]*+$))*+{MARK})*+)", re.M
)
_TAGGED = re.compile(r"<obj>((?:(?!</?obj>).)*+)(?:</obj>)?|</obj>", re.DOTALL)
_BOX_WORD = r"(?:(?:bounding[ _-]?)?b?box(?:es)?(?:[ _]2d)?(?: coordinates)?|coordinates|location)"
_LEAD_IN = re.compile(rf"(?i:\b{_BOX_WORD}[*\"]{{0,2}} ?[:=][*\s\[(`]*+|\b(?:at|b?box) )\Z")
_NO_BOX = re.compile(
    rf" ?(?:[(\[]no {_BOX_WORD}[)\]]|\(?\b{_BOX_WORD}\**: ?\** ?(?:none|n/a|null|\[\])\)?|\[\])"
    rf"|(?<=\.) no {_BOX_WORD}\.?$|(?<=\. \|) (?:none|n/a|-)(?= \|$)"
    r"|^[#* ]{0,6}bounding boxes[:* ]{0,5}$",
    re.IGNORECASE | re.MULTILINE,
)
_OPENERS, _CLOSERS = "[(`", "])`"
_STOPS = ".!?\u3002"
_FULL_STOP = re.compile(r"""(?:[.!?]|\u3002[)\]"'\u201d\u2019]*+|\A)\Z""")  # or no text at all
_LINE_OPENING = re.compile(r"(?:[-*+\u2022 \t]|\d{1,2}[.)])*+")
_DASHES = "-\u2013\u2014"
_POINTER = rf"(?i:(?:{POINTING}|left|right)\b[ *:#=(),\d]*+){{1,10}}+[\s\[`]{{0,9}}+"
_BOXES = rf"(?:{MARK}[ ,;\[\])`*]*+(?:and )?)++"
# A line or sentence such as "- Box 2: ...", "Right: ..., left: ..." or "Its box is ...".
_POINTERS = re.compile(
    rf"(?:^{_LINE_OPENING.pattern}|(?<=[^\d\s]\.) )[*(]{{0,2}}"
    rf"(?:{_POINTER}{_BOXES}){{1,9}}+(?![a-z])",
    re.MULTILINE,
)
_OPENS_REPORT = re.compile(r"(?i:\A|(?:findings|report):|^[#* ]{0,8}findings)[\W\d]*+\Z", re.M)
_ENDS_LINE = re.compile(r"[^\w\n]*+\n")
_ENDS_LABEL = re.compile(rf"[* ]*+[{_DASHES}:|][* `]*+\Z")
_NEW_SENTENCE = re.compile(r"[^\W\d_a-z]|[ \t,;]*+(?:\n|\Z)|[ \t]*+[A-Z][a-z ]")
_BLANK_LINE = re.compile(r"\n[ \t]*+\n[ \t]*+\Z")
_NEXT_LINE = re.compile(r"[ \t:]*+\n[ \t*]*+[^\W\d_]")
_BEFORE_WORDS = re.compile(r"\A[\s:]*+(?:(?:[-*+\u2022]|\d{1,2}[.)]) )?")
_REACH = 80  # characters before a box in which its wrapping is sought


def without_boxes(text: str) -> str:
    """Remove unmistakable box markup from a report. One that has none is left as it is."""
    scan = scanning.scan(scanning.with_plain_tags(text), None)
    if not scan.boxes and "<obj>" not in text:
        return scanning.without_name_tags(text)
    return scanning.unmarked(_moved(_untagged(scan.text), boxes_come_first=False))


def anchored(text: str, boxes_come_first: bool) -> str:
    """Move every mark inside its sentence, before the full stop."""
    if boxes_come_first:
        text = text.replace(" ; ", "\n\n")
    text = _POINTERS.sub(_boxes_alone, _NO_BOX.sub("", text))
    return _moved(_untagged(text), boxes_come_first)


def with_full_stop(sentence: str) -> str:
    sentence = sentence.rstrip(" ,;:")
    return sentence if _FULL_STOP.search(sentence) else f"{sentence}."


def _boxes_alone(pointers: re.Match[str]) -> str:
    return f" {''.join(MARKS.findall(pointers[0]))} "


def _untagged(text: str) -> str:
    def paragraph(match: re.Match[str]) -> str:
        inner = match[1] or ""
        label, caption, _ = MARKS.sub(" ", inner).partition(CAPTION)
        words = NO_BREAK.join(split_sentences(with_full_stop(" ".join(label.split())), also_at=";"))
        words = _FULL_STOP.sub(rf"{caption}\g<0>", words)
        return f"\n\n{words}{''.join(MARKS.findall(inner))}\n\n"

    return _TAGGED.sub(paragraph, text)


def _moved(text: str, boxes_come_first: bool) -> str:
    before, *rest = _RUN.split(text)
    done: list[str] = []
    line_leads = False  # the boxes of this line stand before their sentences
    # Boxes on lines of their own stand above their sentences, if the first has none before it.
    stand_above = bool(rest and _OPENS_REPORT.search(before) and _ENDS_LINE.match(rest[1]))
    lists_labels = not any(stop in text for stop in _STOPS)  # as in "mass<box>nodule<box>"
    for place in range(0, len(rest), 2):
        marks, after = "".join(MARKS.findall(rest[place])), rest[place + 1]
        opens_paragraph = _BLANK_LINE.search(before[-_REACH:])
        before, after = _unwrapped(before, after)
        _, newline, line = before.rpartition("\n")
        opens_line = bool((newline or not done) and _LINE_OPENING.fullmatch(line))
        line_leads = opens_line or (line_leads and not newline and line.rstrip()[-1:] in _STOPS)
        if opens_line and (stand_above or (opens_paragraph and _NEXT_LINE.match(after))):
            after = _BEFORE_WORDS.sub("", after, count=1)
        has_words_next = any(map(str.isalpha, after.partition("\n")[0]))
        if has_words_next and (boxes_come_first or line_leads):
            gap = " " if opens_line and line.strip() else "\n\n"
            done += [before, gap, marks]
            before = after.lstrip(f" \t:,{_DASHES}")
            continue
        line_leads = False
        words = before.rstrip(f" \t\n*`|:,={_DASHES}{_STOPS}")
        stop = next((each for each in before[len(words) :] if each in _STOPS), "")
        if not words and done and done[-1]:  # more boxes for the sentence that has just ended
            done.insert(-1, marks)
            before = f" {after}"
            continue
        is_glued = after[:1].isalpha()
        starts_label = is_glued and lists_labels and place + 2 < len(rest) and "\n" not in after
        if words and not stop and (starts_label or _NEW_SENTENCE.match(after)):
            stop = "."
        done += [words, CAPTION if _ENDS_LABEL.match(before, len(words)) else "", marks, stop]
        if stop:
            after = after.lstrip(f" ,;{_STOPS}")
        before = f" {after}" if stop or is_glued else after
    return "".join([*done, before])


def _unwrapped(before: str, after: str) -> tuple[str, str]:
    """Without the brackets and the words, such as "(box: ...)", that only hold a box."""
    head, tail = before[:-_REACH], before[-_REACH:]
    space = " " if tail.endswith(" ") else ""
    bare = _without_openers(_LEAD_IN.sub("", _without_openers(tail) + space))
    depth = sum(map(tail[len(bare) :].count, _OPENERS))
    for _ in range(depth):
        if after.lstrip()[:1] in tuple(_CLOSERS):
            after = after.lstrip()[1:]
    if after[:2] in (" .", " ,"):
        after = after[1:]
    gap = "\n" if "\n" in tail[len(bare) :] else ""
    return head + bare + gap, after


def _without_openers(text: str) -> str:
    return text.rstrip(f" \t\n{_OPENERS}").removesuffix("```json").rstrip(" \t\n")
