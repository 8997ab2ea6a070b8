"""The share of reports that compare with an earlier study, or that mention a lateral view.

MAIRA-2's paper finds comparisons with an LLM. These are word lists, and are named as rules.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from cxr_tasks.core.records import Given
from cxr_tasks.metrics.core import Metric, Pair, Pooled, Rows
from cxr_tasks.metrics.rows import PlainScorer
from cxr_tasks.text import negation
from cxr_tasks.text.sentences import sentences

VERSION = 2  # raise it whenever any report would be counted differently

_NO = negation.any_of(*negation.NO, *negation.ABSENCE_OF)
_EARLIER = r"(?:prior|previous|earlier|preceding|last|recent|old|outside|comparison|baseline)"
_STUDY = (
    r"(?:stud(?:y|ies)|exam(?:ination)?s?|radiographs?|films?|x-?rays?|cxrs?|imag(?:es?|ing)|ct"
    r"|scans?|views?|reports?)"
)
_COMPARES = re.compile(
    rf"""\b(?:
      {_EARLIER}\ (?:[\w-]+\ ){{0,2}}?{_STUDY} | priors
    | (?:to|from|since|than|with|on)\ (?:the\ )?(?:prior|previous|before)(?=\ ?(?:[,.;:)]|$))
    | (?:compared|comparison)\ (?:is\ made\ )?(?:to|with)\ (?:the\ )?(?:{_STUDY}|_+|x{{4}}|\d)\w*
    | (?:compared\ (?:to|with)|since|from|than)\ (?:the\ )?(?:yesterday|earlier\ today|admission)
    | since\ (?:_+|x{{4}}|\d)\w* | previously\ (?:seen|noted|described|demonstrated|identified)
    | as\ before | unchanged | stable | interval\ \w+ | in\ the\ inter(?:val|im) | no\ longer
    | (?:no|little|without)\ (?:\w+\ )?change(?!s|\ (?:of|suggest|to\ suggest))
    | again | re-?demonstrat\w+ | re-?identified | persist(?:s|ent|ently|ing) | remains?
    | new(?:ly)? | improv(?:ed|ing|ement) | worse(?:ned|ning)? | progress(?:ed|ion)
    | resol(?:ved|ving) | (?:complete|partial)\ resolution | increasing | decreasing | enlarging
    | ha(?:s|ve)\ (?:\w+ly\ |since\ )?(?:increased|decreased|enlarged|grown|cleared|developed)
    | (?:increased?|decreased?)\ in\ (?:size|extent|amount)
    | ha(?:s|ve)\ (?:since\ )?been\ (?:removed|placed|inserted|advanced|withdrawn|extubated)
    )\b""",
    re.VERBOSE,
)
# Each of these would match above, and compares nothing.
_NOT_A_COMPARISON = re.compile(
    r"\b(?:rib|intercostal|acromiohumeral|short|qt) interval|interval (?:follow|imaging|ct|chest)"
    r"|\b(?:left|right)(?: \w+)? worse than|worse (?:on|in|at) the"
    r"|\bremains? (?:a |an |in the |possible|uncertain|unclear|indeterminate)"
)
_NO_EARLIER = re.compile(
    rf"{_NO} (?:(?!change|difference)[\w-]+ ){{0,2}}?{_EARLIER}s?\b"
    r"|\b(?:not |un|im)(?:available|provided|possible|submitted)\b"
)
_ADVICE = re.compile(
    r"\b(?:recommend|suggest(?:ed)? (?:follow|compar)|advis|correlat|consider\b|if\b|should\b"
    r"|would be|(?:may|could|can) be (?:helpful|useful|obtained|performed)"
    r"|to (?:ensure|document|confirm))"
)
_VIEW = r"(?:views?|radiographs?|films?|projections?|images?|x-?rays?|exam(?:ination)?s?|study)"
_LATERAL = re.compile(
    rf"""\b(?:
      lateral\ (?:chest\ )?{_VIEW}
    | (?:pa|ap|frontal|posteroanterior|anteroposterior|upright)(?:\ {_VIEW})?(?:\ and|,|\ &|\ ?/)
      \ ?lat(?:eral)?
    | lateral\ and\ (?:pa|ap|frontal) | (?:two|2|both)[ -]views?
    | on\ (?:the\ )?lateral(?=\ ?(?:[,.;:)]|$))
    )\b""",
    re.VERBOSE,
)
_NO_LATERAL = re.compile(
    rf"{_NO} (?:an? |the )?lateral"
    rf"|lateral (?:chest )?{_VIEW} (?:is |are |was |were )?(?:not |un)"
    r"(?:available|provided|obtained|included|submitted)"
)
_TURN = re.compile(r",? (?:but|however|although)\b")
_EARLIER_INPUTS = {Given.PRIOR, Given.PRIOR_REPORT, Given.COMPARISON}


def compares(report: str) -> bool:
    """Tell whether a report compares with an earlier study.

    A statement that there is none, or advice to compare with one, does not.
    """
    clauses = (_NOT_A_COMPARISON.sub(" ", each) for each in _clauses(report))
    return _says(clauses, _COMPARES, _NO_EARLIER)


def mentions_lateral(report: str) -> bool:
    """Tell whether a report mentions a lateral view: "PA and lateral", not "lateral ribs"."""
    return _says(_clauses(report), _LATERAL, _NO_LATERAL)


def _clauses(report: str) -> list[str]:
    bare = (each.casefold().rstrip(".!?;") for each in sentences(" ".join(report.split())))
    return [clause for each in bare for clause in _TURN.split(each)]


def _says(clauses: Iterable[str], mention: re.Pattern[str], denial: re.Pattern[str]) -> bool:
    return any(mention.search(_stated(each)) and not denial.search(each) for each in clauses)


def _stated(clause: str) -> str:
    """What comes well before any advice, as "New nodule" does in "New nodule, recommend CT"."""
    if not (advice := _ADVICE.search(clause)):
        return clause
    before = clause[: advice.start()]
    return before[: max(before.rfind(","), before.rfind(" and "), 0)]


_SUBJECTS = {"prior": (compares, _EARLIER_INPUTS), "lateral": (mentions_lateral, {Given.LATERAL})}
_AMONG = ("mentions", "unseen")  # all pairs, and those whose model was not shown it
_SIDES = ("", "_reference")


def _rows(pairs: Sequence[Pair]) -> Rows:
    values = np.array([list(_counts(pair)) for pair in pairs], dtype=np.float64)
    # Silence is not restraint, so a reply's rates are among the answers alone.
    return Rows(values, kept=[column for column in range(values.shape[1]) if column % 4 >= 2])


def _counts(pair: Pair) -> Iterator[bool]:
    """A part and a whole for each metric, in fours: two of the reply, and two of the reference."""
    for detects, inputs in _SUBJECTS.values():
        found = (detects(pair.prediction), True, detects(pair.reference), True)
        unseen = pair.facts.given is not None and inputs.isdisjoint(pair.facts.given)
        yield from found
        yield from (unseen and each for each in found)


def metrics() -> Iterator[Metric]:
    scorer = PlainScorer(f"mention-rules.{VERSION}", _rows)
    for place, (name, word, suffix) in enumerate(product(_SUBJECTS, _AMONG, _SIDES)):
        higher_is_better = False if word == "unseen" and not suffix else None
        yield Metric(f"rules_{word}_{name}{suffix}", scorer, Pooled(2 * place), higher_is_better)
