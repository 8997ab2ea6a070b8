"""Which of a file's column names is which of the columns that a reader wants."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from cxr_tasks.core.errors import SetupError, some_of, suggestion

Aliases = Mapping[str, Sequence[str]]  # other names, by column

_WORD = re.compile(r"[^\s_\-\ufeff\u200b]+")
# Where a table has no column by our name, the first of these that it has. Any will serve.
_USUAL_NAMES = {
    "patient": (
        *("patient_id", "subject_id", "mrn", "medical_record_number", "patient_mrn"),
        *("patient_number", "patient_no", "pat_id", "pt_id", "pid", "person_id", "participant_id"),
        *("patient_num", "patient_uid", "patient_key", "deid_patient_id", "anon_patient_id"),
    ),
    "view": (
        *("view_position", "projection", "view_name", "view_type", "image_view"),
        *("frontal_lateral", "ap_pa", "view_code_sequence_code_meaning"),
    ),
    "sex": ("gender", "patient_sex", "patient_gender"),
    "age": ("patient_age", "age_years"),
}


def plain(name: str) -> str:
    """Return the form in which names are compared: `Study-ID ` and `study_id` are the same."""
    return "_".join(_WORD.findall(name.casefold()))


def _squeezed(name: str) -> str:
    """Drop every break between words, so that `PatientID` and `Patient.ID` are the same."""
    return re.sub("[_./]", "", plain(name))


def is_name(text: str) -> bool:
    """Say whether a text may be shown in a message, because it cannot pass for a report."""
    words = text.split()
    is_prose = len(words) > 4 or (len(words) > 1 and words[-1].endswith((".", "?", "!")))
    return len(text) <= (100 if text.isascii() else 16) and not is_prose


def shown(text: str) -> str:
    """Quote a text for a message, or give only its length if it could be from a report."""
    return repr(text) if is_name(text) else f"(a text of {len(text):,} characters)"


@dataclass(frozen=True, slots=True)
class Wanted:
    """The columns that a reader asks for."""

    required: Sequence[str]
    optional: Sequence[str]
    aliases: Aliases
    is_users: bool = False  # the user names the columns, and not a publisher

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.required, *self.optional)

    @property
    def numbered(self) -> dict[str, int]:
        """The position of each column among the cells of a `Row`."""
        return {column: at for at, column in enumerate(self.columns)}

    def among(self, names: Iterable[str]) -> set[str]:
        """Return the wanted columns that `names` offer."""
        offered = {plain(name) for name in names}
        return {it for it in self.columns if not offered.isdisjoint(map(plain, self._names(it)))}

    def _names(self, column: str) -> tuple[str, ...]:
        return column, *self.aliases.get(column, ())

    def locate(self, names: Sequence[str], where: str) -> dict[str, int]:
        """Return the position of each wanted column that is present. A name beats an alias."""
        offered = [plain(name) for name in names]
        own_names = {plain(column) for column in self.columns}
        positions = {}
        for column in self.columns:
            aliases = {plain(alias) for alias in self.aliases.get(column, ())} - own_names
            accepted = {plain(column)} if plain(column) in offered else aliases
            matches = [position for position, name in enumerate(offered) if name in accepted]
            if len(matches) > 1:
                rivals = some_of([repr(names[position]) for position in matches])
                problem = f"more than one column could be {column!r}: {rivals}"
                raise SetupError(f"{where}: {problem}. Name one {column!r}, and rename the others.")
            if matches:
                positions[column] = matches[0]
        for column in self.columns:
            if self.is_users and column not in positions:
                taken = set(positions.values())
                free = {_squeezed(name): at for at, name in enumerate(names) if at not in taken}
                usual = (*self._names(column), *_USUAL_NAMES.get(column, ()))
                if found := [free[name] for name in map(_squeezed, usual) if name in free]:
                    positions[column] = found[0]
        if missing := [column for column in self.required if column not in positions]:
            raise SetupError(f"{where}: {_missing(missing, names, others(names, positions))}")
        return positions


def others(names: Sequence[str], positions: Mapping[str, int]) -> tuple[str, ...]:
    """Return the named columns that nobody asked for."""
    taken = set(positions.values())
    return tuple(name.strip() for at, name in enumerate(names) if at not in taken and name.strip())


def _missing(missing: Sequence[str], names: Sequence[str], spare: Sequence[str]) -> str:
    problem = f"no column is named {' or '.join(map(repr, missing))}."
    if len(spare) == sum(bool(name.strip()) for name in names) and not all(map(is_name, names)):
        return f"{problem} The file starts with data or a title. Add a header of column names."
    found = some_of([shown(name) for name in names if name.strip()], shown=20) or "none"
    candidates = [name for name in spare[:1000] if is_name(name)]
    # Strict, or `indication` would be offered as the prediction.
    hints = "".join(dict.fromkeys(suggestion(column, candidates, 0.75) for column in missing))
    return f"{problem} Columns found: {found}.{hints} Rename a column, or add it."
