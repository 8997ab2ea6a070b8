"""The parsers of boxes, and of grounded reports, whose sentences have boxes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from cxr_tasks.answers import report
from cxr_tasks.answers.boxes import Dialect, anchoring, captions, objects, review, scanning
from cxr_tasks.answers.boxes.captions import Sentence
from cxr_tasks.answers.boxes.numbers import Fault, RawBox, box_of
from cxr_tasks.answers.boxes.scanning import CAPTION, Scan
from cxr_tasks.answers.parser import ALL_SHARES, Parser, Setting
from cxr_tasks.core import references
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.notes import Note
from cxr_tasks.core.records import Answer, Box, Finding, Kind, Outcome
from cxr_tasks.text.characters import one_line, printable
from cxr_tasks.text.reasoning import final_text
from cxr_tasks.text.sentences import NO_BREAK, sentences

VERSION = 2  # raise it whenever any reply would be read differently

# Stands for a useless box. Were it dropped, its sentence would escape the scores of boxes.
NOWHERE = Box(0.0, 0.0, 0.0, 0.0)

_FINAL_ANSWER = re.compile(r"\bfinal answer\b(?: is)?[* ]{0,4}[:\uff1a]\**", re.IGNORECASE)
_NEARLY_ALL = 0.99  # of a side, as where the last number is 999
_TAG = re.compile(r"<(?!/?(?:obj|box)>)[^<>$]+>")
_SEMICOLON = re.compile("(?<![\ue010-\ue019]);")  # but for one after a box, which ends a finding
_REVIEWED_REPLIES = 100
_REVIEWED_BOXES = 8  # of one reply
_SHARES = (*ALL_SHARES, *(fault.value for fault in Fault))


def _dialect_of(setting: Setting) -> Dialect:
    """The dialect, once it is sure that replies can be read in it."""
    dialect = setting.dialect
    if dialect is None:
        raise SetupError("These replies hold boxes. Name their dialect with --boxes.")
    if dialect.needs_size and setting.canvas is None:
        raise SetupError(
            f"Boxes in the dialect {dialect.name} cannot be read without the size of each image. "
            "Add the columns width and height."
        )
    return dialect


def _final_scan(reply: str, dialect: Dialect) -> tuple[Scan, bool | None]:
    """The final answer with its boxes marked, and whether it ends inside a block or object."""
    final = final_text(scanning.with_plain_tags(printable(reply)))
    text = next(filter(str.strip, reversed(_FINAL_ANSWER.split(final.text))), "")
    scan = scanning.scan(text, dialect.box)
    text = scan.text
    for tag in _TAG.findall(f"{dialect.finding}{dialect.unboxed}{dialect.between_boxes}"):
        text = text.replace(tag, " ")
    return scan._replace(text=text), final.cut_off or objects.ends_inside_object(text)


def _final_boxes(scan: Scan) -> list[RawBox]:
    """Those from the first \\boxed on, if there are any. The ones before it were only weighed."""
    return scan.marked_in(scan.text.partition("\\boxed")[2]) or scan.marked_in(scan.text)


def _parse_boxes(reply: str, setting: Setting) -> Answer:
    scan, unclosed = _final_scan(reply, _dialect_of(setting))
    written = list(dict.fromkeys(_final_boxes(scan)))
    meant = [each for each in written if not _is_frame(each, setting)] or written
    read, faults = _on_image(meant, setting)
    usable = tuple(dict.fromkeys(filter(None, read)))
    text, outcome = references.of_boxes(usable), Outcome.OK
    if not usable:
        text = one_line(printable(scanning.unmarked(scan.text)))
        outcome = Outcome.UNREADABLE if text or read else Outcome.EMPTY
        if not read and report.clean(text).outcome is Outcome.REFUSED:
            outcome = Outcome.REFUSED
    cut_off = unclosed or Fault.CUT_OFF in faults or None
    return Answer(text, outcome, cut_off, (Finding("", usable),), faults=faults)


def _parse_grounded(reply: str, setting: Setting) -> Answer:
    dialect = _dialect_of(setting)
    scan, unclosed = _final_scan(reply, dialect)
    tagged = objects.as_tagged(scan.text)
    anchored = anchoring.anchored(tagged, dialect.boxes_come_first)
    cleaned = report.clean(anchored)
    kept = scan.marked_in(cleaned.text)
    marked = [] if cleaned.outcome is Outcome.REFUSED else list(_sentences(cleaned.text, scan))
    marked = captions.without_repeats(marked, _dropped_captions(anchored, set(kept), scan))
    if "$boxes" not in dialect.finding or tagged != scan.text:
        marked = list(_merged(marked))
    findings = tuple(
        Finding(
            text, tuple(dict.fromkeys(box or NOWHERE for box in _on_image(written, setting)[0]))
        )
        for text, written, _ in marked
    )
    fragments = [each for each in scan.boxes if each.is_cut_off]  # counted even with no sentence
    faults = _on_image(
        [*kept, *(box for each in marked for box in each.boxes), *fragments], setting
    )[1]
    cut_off = unclosed or bool(fragments) or None
    answer = Answer(_joined(findings), Outcome.OK, cut_off, findings, faults=faults)
    if cleaned.outcome is Outcome.REFUSED:
        return replace(answer, text=_plain(cleaned.text), outcome=Outcome.REFUSED)
    if not findings:
        return replace(answer, outcome=Outcome.UNREADABLE if cleaned.text else Outcome.EMPTY)
    return answer


def _reference_boxes(reference: str, setting: Setting) -> Answer:
    boxes = references.boxes_in(reference)
    return Answer(references.of_boxes(boxes), findings=(Finding("", boxes),))


def _reference_findings(reference: str, setting: Setting) -> Answer:
    """Each sentence is closed with a full stop, as those of a reply are."""
    findings = tuple(
        replace(each, text=anchoring.with_full_stop(one_line(each.text or each.label or "")))
        for each in references.findings_in(reference)
    )
    return Answer(_joined(findings), findings=findings)


def _review(
    read_reference: Callable[[str, Setting], Answer],
    replies: Sequence[str],
    truths: Sequence[str],
    settings: Sequence[Setting],
) -> Iterator[Note]:
    if not replies:
        return
    dialect = _dialect_of(settings[0])
    cases, expects_boxes = [], False
    for reply, truth, setting in zip(replies, truths, settings, strict=True):
        findings = read_reference(truth, setting).findings or ()
        if true := [box for finding in findings for box in finding.boxes]:
            expects_boxes = True
            written = _final_boxes(_final_scan(reply, dialect)[0])
            if whole := [each for each in written if each.numbers]:
                cases.append(review.Case(whole[:_REVIEWED_BOXES], true, setting.canvas))
        if len(cases) == _REVIEWED_REPLIES:
            break
    if cases:
        yield from review.suggest_dialect(dialect, cases)
    elif expects_boxes:
        yield Note("No reply holds a whole box.")


def _joined(findings: Iterable[Finding]) -> str:
    return " ".join(finding.text for finding in findings)


def _on_image(written: list[RawBox], setting: Setting) -> tuple[list[Box | None], tuple[str, ...]]:
    if not written:
        return [], (Fault.NONE.value,)
    dialect = _dialect_of(setting)
    axes = dialect.axes(setting.canvas)
    read = [box_of(each, dialect, axes) for each in dict.fromkeys(written)]
    found = {fault for _, fault in read}
    return [box for box, _ in read], tuple(fault.value for fault in Fault if fault in found)


def _is_frame(written: RawBox, setting: Setting) -> bool:
    """The whole image, which a reply names to explain its coordinates, as our prompts do."""
    if any(written.numbers[:2]):
        return False
    [box], _ = _on_image([written], setting)
    return box is not None and min(box.x1, box.y1) >= _NEARLY_ALL


def _sentences(text: str, scan: Scan) -> Iterator[Sentence]:
    """Boxes that stand alone join the sentence before them, or else the first."""
    words, written, is_caption = "", list[RawBox](), False
    for sentence in sentences(_SEMICOLON.sub(f";{NO_BREAK}", text)):
        plain = _plain(sentence)
        if any(map(str.isalnum, plain)):
            if words:
                yield Sentence(words, written, is_caption)
                written = []
            words, is_caption = anchoring.with_full_stop(plain), CAPTION in sentence
        written += scan.marked_in(sentence)
    if words:
        yield Sentence(words, written, is_caption)


def _dropped_captions(text: str, kept: set[RawBox], scan: Scan) -> Iterator[Sentence]:
    for line in text.splitlines():
        if CAPTION in line and kept.isdisjoint(scan.marked_in(line)):
            yield from (each for each in _sentences(line, scan) if each.is_caption)


def _merged(marked: list[Sentence]) -> Iterator[Sentence]:
    """Where a sentence is written again for each of its boxes. A mere repeat stays one."""
    words, seen = "", dict[RawBox, None]()
    for text, written, _ in marked:
        if not (text == words and seen and written and seen.keys().isdisjoint(written)):
            if words:
                yield Sentence(words, list(seen))
            words, seen = text, {}
        seen |= dict.fromkeys(written)
    if words:
        yield Sentence(words, list(seen))


def _plain(text: str) -> str:
    return one_line(scanning.unmarked(text))


PARSERS = {
    "boxes": Parser(
        f"boxes.{VERSION}",
        (Kind.BOXES,),
        _parse_boxes,
        _reference_boxes,
        _SHARES,
        partial(_review, _reference_boxes),
    ),
    "grounded": Parser(
        f"grounded.{VERSION}+report.{report.VERSION}",
        (Kind.GROUNDED, Kind.TEXT),
        _parse_grounded,
        _reference_findings,
        _SHARES,
        partial(_review, _reference_findings),
    ),
}
