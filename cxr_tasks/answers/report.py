"""The one cleaner of generated reports, the same for every model."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from cxr_tasks.answers import asides, markdown, sections
from cxr_tasks.answers.boxes import without_boxes
from cxr_tasks.answers.markdown import Paragraph
from cxr_tasks.core.records import Answer, Outcome
from cxr_tasks.files import spellings
from cxr_tasks.text.reasoning import final_text

VERSION = 2  # raise it whenever any reply would be cleaned differently

Section = Callable[[Iterable[Paragraph]], list[Paragraph]]

# Terminal colours, control characters, and the lone surrogates that crash tokenisers.
_NOT_TEXT = re.compile("\x1b\\[[0-9;]{0,20}m|[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff\ufeff]")
_NUMBERING = re.compile(r"(?:^|(?<=[.!?] ))\d{1,2}[.)] (?=[A-Z])")  # of a list run into one line
_WORD_OR_BOX = re.compile(r"[^\W_]|[\ue000-\uf8ff]")  # boxes are marked by private characters
_MISSING = re.compile(
    r"(?:\\N|NaT|missing|not available|no report(?: available)?)\.?", re.IGNORECASE
)
_CLOSING_MARKS = tuple(".!?:;,。\uff01\uff1f\uff1a\uff1b\uff0c")
_NEGATED_LEAD_IN = re.compile(
    r"\b(?:no|not|without|negative|absence|free)\b[^.:]{0,80}:$", re.IGNORECASE
)
_STATEMENT = re.compile(
    r":|\b(?:is|are|was|were|has|have|appears?|shows?|remains?|no)\b", re.IGNORECASE
)
# Composing a run of accents takes quadratic time. `re` has no class for them, but none is in \w.
_SYMBOL_RUN = re.compile(r"([^\w\x00-\x7f]{30})([^\w\x00-\x7f]+)")


def clean(reply: str, section: Section = sections.findings) -> Answer:
    """One section of a reply, as one line of plain text."""
    final, cut_off = final_text(without_boxes(legible(reply)))
    written = markdown.paragraphs(final, sections.is_heading)
    spoken = [part._replace(text=asides.without_asides(part.text)) for part in written]
    report = _joined(_with_negated_lists(section(part for part in spoken if part.text)))
    whole = _joined(written)
    if asides.declines(whole, report):
        return Answer(whole, Outcome.REFUSED, cut_off)
    if not any(part.text for part in spoken):  # a lone "Okay" introduces nothing
        report = whole
    if not _WORD_OR_BOX.search(spellings.prose(report.rstrip("."))) or _MISSING.fullmatch(report):
        return Answer("", Outcome.EMPTY, cut_off)
    return Answer(report, Outcome.OK, cut_off)


def legible(reply: str) -> str:
    """The reply without what is not text, and with its accents composed."""
    return _composed(_NOT_TEXT.sub("", reply))


def one_line(text: str) -> str:
    """With single spaces and composed accents, as neither may move a score."""
    return " ".join(_composed(text).split())


def _composed(text: str) -> str:
    def shortened(run: re.Match[str]) -> str:
        return run[1] + "".join(each for each in run[2] if unicodedata.category(each)[0] != "M")

    return unicodedata.normalize("NFC", _SYMBOL_RUN.sub(shortened, text))


def _with_negated_lists(paragraphs: Sequence[Paragraph]) -> list[Paragraph]:
    """The items under "No evidence of:" join its sentence. Apart, they would read as present."""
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
    """One line, with punctuation where the layout had parted statements.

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
    return " ".join(_NOT_TEXT.sub("", " ".join(texts)).split())  # JSON escapes can spell new ones
