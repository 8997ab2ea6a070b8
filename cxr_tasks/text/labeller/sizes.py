"""Turn what a sentence says about the size of the heart or mediastinum into findings."""

from dataclasses import dataclass, field

from cxr_tasks.text.labeller.terms import Role, Term
from cxr_tasks.text.labels import Label

_NOUNS = {Role.FINDING, Role.OTHER_CONDITION, Role.OUTLINE, Role.OTHER_ANATOMY}
_JOINERS = {Role.COMMA, Role.AND, Role.OR}
_BREAKS = {Role.NEW_CLAUSE, Role.LINK}
_MODIFIERS = {Role.ARTICLE, Role.ASSERTS, Role.CHANGE}
# Most telling first. Cues decide a large size later; a stable one may be stably enlarged.
_LABEL_OF_SIZE = {
    Role.LARGE: None,
    Role.BORDERLINE: Label.UNCERTAIN,
    Role.NORMAL: Label.NEGATIVE,
    Role.STABLE: Label.UNCERTAIN,
}
_PRECEDENCE = list(_LABEL_OF_SIZE)
_NEAR_WORDS = 3
_FAR_WORDS = 12


@dataclass
class _Subject:
    """Nouns that share their adjectives, as in "the heart and mediastinum are normal"."""

    nouns: list[Term] = field(default_factory=list)
    sizes: list[Term] = field(default_factory=list)
    has_predicate: bool = False


def resolve_sizes(terms: list[Term]) -> list[Term]:
    """Replace each outline that has a size by a finding, among one sentence's terms."""
    if not any(term.role is Role.OUTLINE for term in terms):
        return terms
    for subject in _subjects(terms):
        if subject.nouns and subject.sizes:
            _describe(subject)
    return sorted(terms, key=lambda term: term.stop)


def _describe(subject: _Subject) -> None:
    size = min(subject.sizes, key=lambda term: _PRECEDENCE.index(term.role))
    head = subject.nouns[0]
    if size.role is Role.LARGE and size.first < head.first and head.role is not Role.OUTLINE:
        return  # "large effusion, heart obscured"
    for noun in subject.nouns:
        if noun.role is Role.OUTLINE:
            noun.is_statement = noun.first < size.first
            noun.role, noun.label = Role.FINDING, _LABEL_OF_SIZE[size.role]
            # The finding ends with its size, so that the cue in "heart is not enlarged" leads it.
            noun.first, noun.stop = min(noun.first, size.first), max(noun.stop, size.stop)


def _subjects(terms: list[Term]) -> list[_Subject]:
    subjects = [_Subject()]
    leading: list[Term] = []  # sizes that wait for their noun
    joint: Term | None = None  # the last joiner or break since the last noun
    for term, leads_noun in zip(terms, _lead_nouns(terms), strict=True):
        subject = subjects[-1]
        last = subject.nouns[-1] if subject.nouns else None
        if term.role in _NOUNS:
            goes_on = (joint and joint.role in _JOINERS) or (last and last.stop == term.first)
            if leading or subject.has_predicate or not goes_on:
                subjects.append(subject := _Subject(sizes=leading))
            subject.nouns.append(term)
            leading, joint = [], None
        elif term.role in _JOINERS or term.role in _BREAKS:
            joint = term
        elif term.role is Role.VERB and joint is None:
            _part_last_noun(subjects)
            subjects[-1].has_predicate = True
        elif term.role in _LABEL_OF_SIZE:
            if leads_noun and (joint or subject.sizes or not (last and last.role is Role.OUTLINE)):
                leading.append(term)
            elif _continues(subject, joint, term):
                _part_last_noun(subjects)
                subjects[-1].sizes.append(term)
                subjects[-1].has_predicate = True
    return subjects


def _part_last_noun(subjects: list[_Subject]) -> None:
    """Give the predicate to the last noun alone, as in "enlarged heart, lungs are clear"."""
    subject = subjects[-1]
    if subject.sizes and not subject.has_predicate and len(subject.nouns) > 1:
        subjects.append(_Subject(nouns=[subject.nouns.pop()]))


def _continues(subject: _Subject, joint: Term | None, size: Term) -> bool:
    """Whether a size that leads no noun describes the subject before it."""
    if not subject.nouns or size.first - subject.nouns[-1].stop > _FAR_WORDS:
        return False
    if joint is None or (joint.role in _JOINERS and not subject.has_predicate):
        return True
    is_settled = any(earlier.role is Role.NORMAL for earlier in subject.sizes)
    return size.first - joint.stop < _NEAR_WORDS and (joint.role is Role.OR or not is_settled)


def _lead_nouns(terms: list[Term]) -> list[bool]:
    """For each term, whether only a few modifiers stand between it and a noun."""
    leads = []
    noun: Term | None = None
    for term in reversed(terms):
        leads.append(noun is not None and noun.first - term.stop <= _NEAR_WORDS + 1)
        if term.role in _NOUNS:
            noun = term
        elif term.role not in _MODIFIERS and term.role not in _LABEL_OF_SIZE:
            noun = None
    return leads[::-1]
