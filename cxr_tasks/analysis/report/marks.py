"""How each kind of answer is marked against its reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

from cxr_tasks.analysis.report import labels
from cxr_tasks.analysis.report.lines import Line, Mark, Reading
from cxr_tasks.core.geometry import boxes_of, iou, is_hit
from cxr_tasks.core.records import Box, Kind, Outcome
from cxr_tasks.core.vocabulary import NO_FINDING, broader_than
from cxr_tasks.metrics.catalogue import METRICS
from cxr_tasks.metrics.core import Pair, Runtime
from cxr_tasks.metrics.jaccard import overlap
from cxr_tasks.text.finding_names import standardised
from cxr_tasks.text.sentences import sentences


@dataclass(frozen=True)
class Marker:
    read: Callable[[Pair], Reading]
    legend: str


def marker_for(kinds: Sequence[Kind], *, is_english: bool) -> Marker:
    if Kind.TEXT in kinds and is_english:
        return Marker(
            labels.reader(),
            "Sentences are marked by the rule labeller, which reads 13 CheXpert findings and can "
            "err. An uncertain finding (?) counts as present. Side and size are not checked.",
        )
    return {
        Kind.TEXT: Marker(_unmarked, "Sentences are not marked: the labeller reads English alone."),
        Kind.BOXES: Marker(_by_boxes, "Boxes agree where their IoU is above 0.5."),
        Kind.CHOICE: Marker(_by_choice, "Each reply is shown as the option that was read from it."),
        Kind.FINDINGS: Marker(_by_names, "Findings are read by rules, and marked as in jaccard."),
        Kind.TERMS: Marker(_by_terms, "Terms agree only where they are spelt alike."),
    }[kinds[0]]


def _unmarked(pair: Pair) -> Reading:
    reference = pair.reference_names or sentences(pair.reference)  # there may be several reports
    return Reading(list(map(Line, sentences(pair.prediction))), list(map(Line, reference)))


def _by_boxes(pair: Pair) -> Reading:
    said, true = boxes_of(pair.predicted_findings), boxes_of(pair.reference_findings)
    hit, topic = is_hit(said, true), pair.facts.topic

    def lines(boxes: Sequence[Box], fault: Mark, tag: str) -> list[Line]:
        text = f"{len(boxes)} box{'es' * (len(boxes) != 1)}"
        tags = (tag,) if tag else ()
        return [Line(text, Mark.AGREES if hit else fault, tags, tuple(boxes))] if boxes else []

    return Reading(
        lines(said, Mark.WRONG, f"IoU {iou(said, true):.2f}"),
        lines(true, Mark.MISSED, topic),
        [topic] if topic and true and not hit else [],
    )


def _by_choice(pair: Pair) -> Reading:
    options = dict(zip(ascii_uppercase, pair.facts.options, strict=False))
    accuracy = METRICS["accuracy"]
    is_right = bool(accuracy.formula(accuracy.scorer.rows([pair], Runtime()).values[0]))

    def lines(text: str, names: Sequence[str] | None, mark: Mark) -> list[Line]:
        chosen = [f"{name}. {options[name]}" for name in names or () if name in options]
        return [Line("; ".join(chosen) or text, mark)] if text else []

    return Reading(
        lines(pair.prediction, pair.predicted_names, Mark.AGREES if is_right else Mark.WRONG),
        lines(pair.reference, pair.reference_names, Mark.NONE),
    )


def _by_names(pair: Pair) -> Reading:
    said, true = _names_said(pair), pair.reference_names or ()
    known = {*standardised(pair.facts.options), *true} if pair.facts.options else set()
    right = [name for name in said if overlap([name], true, known)[0]]
    found = {name for name in true if overlap(right, [name], known)[0]}
    found |= {wider for name in found for wider in broader_than(name) if known}
    union = overlap(right, true, known)[1]
    invented = [name for name in said if overlap([*right, name], true, known)[1] > union]
    reading = _listed(pair, right, invented, [name for name in true if name not in found])
    # An empty set is an answer, unlike an empty reply.
    normal = [Line(NO_FINDING)]
    reply = reading.reply or (normal if pair.outcome is Outcome.OK else [])
    return replace(reading, reply=reply, reference=reading.reference or normal)


def _by_terms(pair: Pair) -> Reading:
    said, true = dict.fromkeys(_names_said(pair)), dict.fromkeys(pair.reference_names or ())
    return _listed(
        pair,
        [name for name in said if name in true],
        [name for name in said if name not in true],
        [name for name in true if name not in said],
    )


def _names_said(pair: Pair) -> tuple[str, ...]:
    return (pair.predicted_names or ()) if pair.outcome is Outcome.OK else ()


def _listed(pair: Pair, right: list[str], invented: list[str], missed: list[str]) -> Reading:
    marks = dict.fromkeys(right, Mark.AGREES) | dict.fromkeys(invented, Mark.INVENTED)
    reply = [
        Line(name, marks[name]) if name in marks else Line(name, tags=("not counted",))
        for name in _names_said(pair)
    ]
    reference = [
        Line(name, Mark.MISSED if name in missed else Mark.AGREES)
        for name in pair.reference_names or ()
    ]
    return Reading(reply, reference, missed, invented)
