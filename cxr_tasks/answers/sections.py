"""Find the Findings among the sections of a model's report."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cxr_tasks.answers.markdown import Paragraph
from cxr_tasks.text.clinical_words import describes_chest
from cxr_tasks.text.sentences import split_sentences

_IMAGING = r"(?:the|frontal|chest|x-ray|cxr|imaging|radiograph(?:ic)?|radiolog(?:y|ic|ical)|final)"
_SUMMING_UP = r"(?:impressions?|conclusions?|summary|diagnosis|assessment|interpretation)"
_NAMES = {
    "findings": rf"(?:(?:{_IMAGING}|detailed) ){{0,3}}findings?"
    r"(?: section| ?(?:and|&|/) ?impressions?)?",
    # A title or a minor heading goes, and what follows it is the report.
    "title": rf"(?:{_IMAGING} ){{0,4}}(?:report|answer|response|description)"
    r"|(?:key|main|notable) findings?|(?:\w+ )?observations?",
    "impression": rf"(?:(?:{_IMAGING}|overall|clinical) )?{_SUMMING_UP}(?: ?(?:and|&|/) ?\w+)?",
    "reasoning": r"thinking|reasoning|thought process",
    # A field is short, and the section around it goes on after it.
    "field": r"(?:clinical |patient )?(?:indications?|history|information|context)|technique"
    r"|comparisons?|exam(?:ination)?|study|date|patient(?: name)?|reason for exam(?:ination)?"
    r"|recommendations?|next steps|differential(?: diagnos[ie]s)?|notification|signed|signature"
    r"|radiologist|(?:important )?disclaimer",
}
_KINDS = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _NAMES.items())
_NAME = rf"(?:{_KINDS})(?: \([^()]{{1,30}}\))?"
_ALONE = re.compile(rf"{_NAME} ?:?", re.IGNORECASE)
_INLINE = re.compile(rf"(?:^|(?<=[.!?:;]) ?){_NAME}(?: ?:| [-\u2013\u2014](?= ))", re.IGNORECASE)
# These also count where the sentence before them lacks its full stop.
_UNPUNCTUATED = re.compile(r"(?<=[a-z,]) (?=(?:FINDINGS|IMPRESSION|Impression) ?:)")
_COLONLESS = re.compile(r"(?:^|(?<=\. ))(FINDINGS|IMPRESSION)(?= [A-Z][a-z])")
_TITLE_WORD = re.compile(
    r"\b(?:x-?rays?|radiographs?|film|image|report|analysis)\b(?! quality)", re.IGNORECASE
)


class _Passage(NamedTuple):
    kind: str | None  # of the heading that it follows at once
    paragraph: Paragraph
    opens_paragraph: bool = True


def is_heading(line: str) -> bool:
    """Tell whether a line is the name of a section, and no more."""
    return line[:1].isupper() and bool(_ALONE.fullmatch(line))


def findings(paragraphs: Iterable[Paragraph]) -> list[Paragraph]:
    """Select the Findings; failing those the text under no heading; failing that the Impression."""
    return _findings_among(_sections(paragraphs))


def impression(paragraphs: Iterable[Paragraph]) -> list[Paragraph]:
    """Select the Impression; failing that, what `findings` takes."""
    sections = _sections(paragraphs)
    return sections["impression"] or _findings_among(sections)


def _findings_among(sections: dict[str, list[Paragraph]]) -> list[Paragraph]:
    for kind in ("findings", "body", "after_field", "impression"):
        text = " ".join(paragraph.text for paragraph in sections[kind])
        if text and (kind in ("findings", "impression") or describes_chest(text)):
            return sections[kind]
    return sections["body"] or sections["after_field"] or sections["field"]


def _sections(paragraphs: Iterable[Paragraph]) -> dict[str, list[Paragraph]]:
    sections: dict[str, list[Paragraph]] = {kind: [] for kind in (*_NAMES, "body", "after_field")}
    current, is_itemised = "body", False
    for kind, paragraph, opens_paragraph in _with_fields_filled(_passages(paragraphs)):
        if kind == "field":
            sections["field"].append(paragraph)
            # Its first sentence is surely the field's. The others may be the report.
            paragraph = paragraph._replace(text=_after_first_sentence(paragraph.text))
            place = "after_field" if current == "body" and opens_paragraph else current
        elif kind == "impression" and paragraph.is_item and paragraph.text:
            place = kind  # one item of a list that goes on
        else:
            if kind == "title":
                current = "findings" if current == "findings" else "body"
            elif kind == "findings" and current == "body" and is_itemised:
                sections[kind] += sections["body"]  # a report by organ was already under way
                sections["body"], current, is_itemised = [], kind, False
            elif kind:
                current = kind
            place = current
        if paragraph.text:
            sections[place].append(paragraph)
            is_itemised |= place == "body" and _is_on_an_organ(paragraph)
    return sections


def _after_first_sentence(text: str) -> str:
    """A question mark ends no field, as in "Indication: cough, ? pneumonia."."""
    pieces = split_sentences(text)
    first = next((place for place, each in enumerate(pieces) if each.endswith(".")), len(pieces))
    return "".join(pieces[first + 1 :]).strip()


def _is_on_an_organ(paragraph: Paragraph) -> bool:
    label, colon, _ = paragraph.text.partition(":")
    return bool(colon or paragraph.is_heading) and len(label) < 30 and describes_chest(label)


def _with_fields_filled(passages: Iterable[_Passage]) -> Iterator[_Passage]:
    """A field's name on a line of its own takes the next paragraph, or the next list."""
    is_empty = in_list = False
    for passage in passages:
        kind, paragraph, _ = passage
        is_plain = kind is None and not paragraph.is_heading
        is_taken = is_plain and (is_empty or (in_list and paragraph.is_item))
        is_empty, in_list = kind == "field" and not paragraph.text, is_taken and paragraph.is_item
        yield passage._replace(kind="field") if is_taken else passage


def _passages(paragraphs: Iterable[Paragraph]) -> Iterator[_Passage]:
    for written in paragraphs:
        paragraph = written._replace(text=_COLONLESS.sub(r"\1:", written.text))
        if alone := _ALONE.fullmatch(paragraph.text):
            yield _Passage(alone.lastgroup, Paragraph(""))
        elif _is_title(paragraph):
            yield _Passage("title", Paragraph(""))
        else:
            yield from _split_at_headings(paragraph)


def _is_title(paragraph: Paragraph) -> bool:
    text = paragraph.text.rstrip(":")
    names_the_report = paragraph.is_heading and ":" not in text and _TITLE_WORD.search(text)
    return bool(names_the_report) and not describes_chest(text)


def _split_at_headings(paragraph: Paragraph) -> Iterator[_Passage]:
    whole_names = {heading.end() - 1 for heading in _INLINE.finditer(paragraph.text)}

    def stop(gap: re.Match[str]) -> str:  # but not inside a name such as "Clinical Impression"
        colon = paragraph.text.index(":", gap.end())
        return " " if colon in whole_names else ". "

    text = _UNPUNCTUATED.sub(stop, paragraph.text)
    kind, position, opens = None, 0, True
    for heading in _INLINE.finditer(text):
        if kind or heading.start():
            yield _Passage(
                kind, paragraph._replace(text=text[position : heading.start()].strip()), opens
            )
            opens = False
        kind, position = heading.lastgroup, heading.end()
        paragraph = paragraph._replace(is_heading=False)
    yield _Passage(kind, paragraph._replace(text=text[position:].strip()), opens)
