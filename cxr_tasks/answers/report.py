"""The one cleaner of generated reports, the same for every model. It finds their sections too."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cxr_tasks.answers import asides, markdown
from cxr_tasks.answers.boxes import without_boxes
from cxr_tasks.answers.markdown import Paragraph
from cxr_tasks.core.records import Answer, Outcome
from cxr_tasks.files import spellings
from cxr_tasks.text import negation
from cxr_tasks.text.characters import NOT_TEXT, printable
from cxr_tasks.text.observations import describes_chest
from cxr_tasks.text.reasoning import final_text
from cxr_tasks.text.sentences import split_sentences

VERSION = 2  # raise it whenever any reply would be cleaned differently


_NUMBERING = re.compile(r"(?:^|(?<=[.!?] ))\d{1,2}[.)] (?=[A-Z])")  # of a list run into one line
_WORD_OR_BOX = re.compile(r"[^\W_]|[\ue000-\uf8ff]")  # boxes are marked by private characters
_MISSING = re.compile(
    r"(?:\\N|NaT|missing|not available|no report(?: available)?)\.?", re.IGNORECASE
)
_CLOSING_MARKS = tuple(".!?:;,。\uff01\uff1f\uff1a\uff1b\uff0c")
_DENIAL = negation.any_of(*negation.BEFORE_A_NOUN, "not", "negative", "absence", "free")
_NEGATED_LEAD_IN = re.compile(rf"{_DENIAL}[^.:]{{0,80}}:$", re.IGNORECASE)
_STATEMENT = re.compile(
    r":|\b(?:is|are|was|were|has|have|appears?|shows?|remains?|no)\b", re.IGNORECASE
)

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


def clean(reply: str, section: str | None = "findings") -> Answer:
    """Take one section out of a reply, or with None all of it, as one line of plain text."""
    final, cut_off = final_text(without_boxes(printable(reply)))
    written = markdown.paragraphs(final, _names_a_section)
    kept = [part._replace(text=asides.without_asides(part.text)) for part in written]
    kept = [part for part in kept if part.text]
    report = _joined(_with_negated_lists(_selected(kept, section) if section else kept))
    whole = _joined(written)
    if asides.is_refusal(whole, report):
        return Answer(whole, Outcome.REFUSED, cut_off)
    if not kept:  # a lone "Okay" introduces nothing
        report = whole
    if not _WORD_OR_BOX.search(spellings.prose(report.rstrip("."))) or _MISSING.fullmatch(report):
        return Answer("", Outcome.EMPTY, cut_off)
    return Answer(report, Outcome.OK, cut_off)


def _with_negated_lists(paragraphs: Sequence[Paragraph]) -> list[Paragraph]:
    """Join the items under "No evidence of:" to its sentence. Apart, they would read as present."""
    groups: list[list[Paragraph]] = []
    is_open = False
    for paragraph in paragraphs:
        if is_open and paragraph.is_item and not _STATEMENT.search(paragraph.text):
            groups[-1].append(paragraph)
        else:
            groups.append([paragraph])
            is_open = bool(_NEGATED_LEAD_IN.search(paragraph.text[-100:]))
    return [
        Paragraph(f"{lead.text[:-1]} {', '.join(item.text.rstrip('.,;') for item in items)}.")
        if items
        else lead
        for lead, *items in groups
    ]


def _joined(paragraphs: Sequence[Paragraph]) -> str:
    """Write one line, with punctuation where the layout had parted statements.

    Without it, the items "No effusion" and "Cardiomegaly" would read as one negated phrase. A
    heading such as "Pneumothorax" stays, because the "None" under it means nothing alone.
    """
    texts = []
    for number, paragraph in enumerate(paragraphs, start=1):
        text = _NUMBERING.sub("", paragraph.text)
        needs_mark = number < len(paragraphs) or paragraph.is_item
        if needs_mark and not text.endswith(_CLOSING_MARKS):
            text += ":" if paragraph.is_heading else "."
        texts.append(text)
    return " ".join(NOT_TEXT.sub("", " ".join(texts)).split())  # JSON escapes can spell new ones


def _names_a_section(line: str) -> bool:
    """Tell whether a line is the name of a section, and no more."""
    return line[:1].isupper() and bool(_ALONE.fullmatch(line))


def _selected(paragraphs: Iterable[Paragraph], wanted: str) -> list[Paragraph]:
    """Select that section; failing it the Findings, the text under no heading or the Impression."""
    sections = _sections(paragraphs)
    for kind in (wanted, "findings", "body", "after_field", "impression"):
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
            label, colon, _ = paragraph.text.partition(":")
            if place == "body" and (colon or paragraph.is_heading) and len(label) < 30:
                is_itemised |= describes_chest(label)
    return sections


def _after_first_sentence(text: str) -> str:
    """Return what follows the first full stop, so not the ? in "Indication: cough, ? edema."."""
    pieces = split_sentences(text)
    first = next((place for place, each in enumerate(pieces) if each.endswith(".")), len(pieces))
    return "".join(pieces[first + 1 :]).strip()


def _with_fields_filled(passages: Iterable[_Passage]) -> Iterator[_Passage]:
    """Give the next paragraph, or the next list, to a field whose name has a line of its own."""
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
        bare = paragraph.text.rstrip(":")
        is_title = paragraph.is_heading and ":" not in bare and _TITLE_WORD.search(bare)
        if alone := _ALONE.fullmatch(paragraph.text):
            yield _Passage(alone.lastgroup, Paragraph(""))
        elif is_title and not describes_chest(bare):
            yield _Passage("title", Paragraph(""))
        else:
            yield from _split_at_headings(paragraph)


def _split_at_headings(paragraph: Paragraph) -> Iterator[_Passage]:
    whole_names = {heading.end() - 1 for heading in _INLINE.finditer(paragraph.text)}

    def stop(gap: re.Match[str]) -> str:  # but not inside a name such as "Clinical Impression"
        colon = paragraph.text.index(":", gap.end())
        return " " if colon in whole_names else ". "

    text = _UNPUNCTUATED.sub(stop, paragraph.text)
    kind, position, opens = None, 0, True
    for heading in _INLINE.finditer(text):
        if kind or heading.start():
            before = text[position : heading.start()].strip()
            yield _Passage(kind, paragraph._replace(text=before), opens)
            opens = False
        kind, position = heading.lastgroup, heading.end()
        paragraph = paragraph._replace(is_heading=False)
    yield _Passage(kind, paragraph._replace(text=text[position:].strip()), opens)
