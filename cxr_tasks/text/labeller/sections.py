"""Leave out the parts of a report that do not describe the image."""

from collections.abc import Iterable, Iterator

from cxr_tasks.text.labeller.words import Sentence

_BACKGROUND = {
    "comparison",
    "comparisons",
    "history",
    "indication",
    "indications",
    "information",
    "reason",
    "technique",
}
_FINDINGS_HEADINGS = {"finding", "findings"}
_DESCRIPTION = {*_FINDINGS_HEADINGS, "conclusion", "impression", "impressions"}
_LONGEST_HEADING_WORDS = 4


def describing_sentences(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Drop a background section, or only its first sentence if no Findings heading ends it."""
    in_background = False
    held: list[Sentence] = []
    for sentence in sentences:
        opens_background = not _BACKGROUND.isdisjoint(_heading_words(sentence))
        in_background |= opens_background
        if not in_background:
            yield sentence
        elif description := _from_description_heading(sentence):
            if description[0].text not in _FINDINGS_HEADINGS:
                yield from held  # Findings that have no heading may stand before the Impression
            in_background, held = False, []
            yield description
        elif not opens_background:
            held.append(sentence)
    yield from held


def _heading_words(sentence: Sentence) -> set[str]:
    opening = [word.text for word in sentence[: _LONGEST_HEADING_WORDS + 1]]
    return set(opening[: opening.index(":")]) if ":" in opening else set()


def _from_description_heading(sentence: Sentence) -> Sentence:
    for index, word in enumerate(sentence[:-1]):
        if word.text in _DESCRIPTION and sentence[index + 1].text == ":":
            return sentence[index:]
    return []
