"""Any file of replies as a Run: a run record, a samples log of the host, or a table."""

import json
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cxr_tasks.answers import PARSERS
from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.core.options import Options
from cxr_tasks.core.samples import Sample
from cxr_tasks.files import spellings
from cxr_tasks.files.json_text import parse_documents
from cxr_tasks.files.tables import Row, index_by, read_own_table, read_text, unread_columns
from cxr_tasks.metrics.core import numbered_id
from cxr_tasks.runs import answer_keys, pairs, predictions_table, record, scoring
from cxr_tasks.runs.run import Run
from cxr_tasks.text.reasoning import opening_in

logger = logging.getLogger(__name__)

_START = 100_000  # characters
_OF_A_RUN = re.compile(rf'"{record.KIND}"|"(?:filtered_resps|group_subtasks|opening)": ')
_A_COLUMN_OF_REPLIES = re.compile(r'(?:^|[,;|\t{])[ "]*prediction[ "]*(?:$|[,;|\t:])', re.I | re.M)
_OPTIONAL = ("patient", "options", "width", "height")
_ALIASES = {
    "id": ("study_id",),
    "options": ("choices",),
    "width": ("image_width",),
    "height": ("image_height",),
    "patient": ("patient_id", "subject_id"),
}


def read(path: Path, options: Options) -> Run:
    run = _as_stored(path, options)
    if options.boxes and run.box_dialect and run.task:
        run = predictions_table.with_dialect(run, options)
    if options.references and not any(sample.reference for sample in run.samples):
        run = answer_keys.with_key(run, options, path)
    try:
        is_blank = not any(sample.reference.strip() for sample in run.samples)
        is_blank = is_blank or not pairs.with_references(run)
    except SetupError as error:
        raise SetupError(f"{path}: {error}") from None
    if is_blank:
        cure = " If you have a key, name it: --metadata cxr_references=KEY" * bool(run.task)
        raise SetupError(
            f"{path}: every reference is empty, so there is nothing to score by.{cure}"
        )
    return _with_usable_metrics(run, path, warn=not options.metrics)


def is_record(path: Path) -> bool:
    return bool(_first_object(path).get("kind") == record.KIND)


def looks_like_a_run(path: Path) -> bool:
    """Whether a file was meant to hold replies, even if it cannot be read."""
    name = path.name.lower().removesuffix(".gz")
    is_named_so = bool(re.fullmatch(r".*\.jsonl|results_.*\.json", name))
    try:
        start = read_text(path)[:_START]
    except SetupError:  # not a text, or not any more. What will not open may be anything.
        if is_named_so or path.suffix.lower() == ".gz" or not os.access(path, os.R_OK):
            return True
        with path.open(encoding="ascii", errors="ignore") as file:
            start = file.read(_START)
    if _OF_A_RUN.search(start) or _A_COLUMN_OF_REPLIES.search("\n".join(start.split("\n")[:20])):
        return True
    # What a full disk or a crash leaves: no line that is whole.
    return is_named_so and not _first_object(path)


def records_named(configs: object) -> dict[str, Path]:
    """By task, the run records that the `configs` of the host's results name."""
    return {
        task: Path(str(config["cxr"].get("record")))
        for task, config in (configs.items() if isinstance(configs, dict) else ())
        if isinstance(config, dict) and isinstance(config.get("cxr"), dict)
    }


def _as_stored(path: Path, options: Options) -> Run:
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where access is denied
        raise SetupError(f"{path} is a folder. Name one run in it, or use `cxr-tasks compare`.")
    first = _first_object(path)
    if first.get("kind") == record.KIND:
        return record.read(path)
    if "filtered_resps" in first:
        return _from_samples_log(path, options)
    if {"results", "configs"} <= first.keys():
        named = some_of(list(records_named(first["configs"]).values()))
        raise SetupError(
            f"{path} holds lm_eval's scores but no replies. Give the samples file that "
            f"--log_samples writes{f', or a run record: {named}' if named else '.'}"
        )
    if str(first.get("kind")).startswith("cxr-tasks ") and "id" not in first:
        raise SetupError(f"{path} holds scores but no replies. Give a run record.")
    if not first and f'"{record.KIND}"' in (text := read_text(path))[:200]:
        parse_documents(text, path)  # it names the fault of a first line that is broken
        raise SetupError(f"{path} is a run record in another layout. Restore its JSON Lines.")
    return _from_table(path, options)


def _with_usable_metrics(run: Run, path: Path, *, warn: bool) -> Run:
    """A record may name a metric of a later release."""
    usable = []
    for name in run.metrics:
        try:
            scoring.metric_names([name], Options(), PARSERS[run.parser])
        except SetupError as error:
            if warn:
                logger.warning("%s: leaving out one of its metrics. %s", path, error)
        else:
            usable.append(name)
    return replace(run, metrics=tuple(usable))


def _first_object(path: Path) -> dict[str, Any]:
    text = read_text(path).lstrip()
    if text.startswith("{"):
        for start in (text.partition("\n")[0], text):
            try:
                (_, first), *_ = parse_documents(start, path)
            except SetupError:
                continue  # the reader that follows names the fault
            return first if isinstance(first, dict) else {}
    return {}


def _from_table(path: Path, options: Options) -> Run:
    table = read_own_table(path, ("id", "prediction", "reference"), _OPTIONAL, _ALIASES)
    if unread := unread_columns(table, ["patient"]):
        logger.warning("%s: %s", path, unread)
    rows = index_by(table, "id")
    samples = [_table_sample(sample_id, row) for sample_id, row in rows.items()]
    run = predictions_table.run_of(
        samples, predictions_table.kind_of(options.metrics, samples), options
    )
    for row, sample, setting in zip(rows.values(), samples, pairs.settings_of(run), strict=True):
        if not (sample.reply + sample.reference).strip():
            raise SetupError(
                f"{row.where}: has neither a prediction nor a reference. Fill it in, or remove it "
                "if it is a total or a note."
            )
        try:
            PARSERS[run.parser].read_reference(sample.reference, setting)
        except ValueError as error:
            raise SetupError(f"{row.where}: the reference must be {error}.") from None
    return run


def _table_sample(sample_id: str, row: Row) -> Sample:
    for column in ("prediction", "reference"):
        if isinstance(row.value(column), str):
            row.read(column, spellings.intact)
    reference, options = (row.value(column) for column in ("reference", "options"))
    try:
        return predictions_table.sample_of(
            sample_id,
            row.text("prediction"),
            reference if isinstance(reference, list) else row.text("reference"),
            row.text("patient").strip() or None,
            options if isinstance(options, list) else row.text("options"),
            (row.text("width").strip(), row.text("height").strip()),
        )
    except ValueError as error:
        raise SetupError(f"{row.where}: {error}.") from None


def _from_samples_log(path: Path, options: Options) -> Run:
    lines: list[tuple[int, Any]] = parse_documents(read_text(path), path)
    samples = [_logged_sample(line, f"{path}, line {number}") for number, line in lines]
    if len(filters := sorted({str(line.get("filter")) for _, line in lines})) > 1:
        raise SetupError(f"{path} logs the filters {some_of(filters)}. Keep the lines of one.")
    if any(isinstance(line.get("doc"), dict) and "cxr" in line["doc"] for _, line in lines):
        return _from_our_log(lines, samples, path)
    record.check_ids(samples, path)
    run = predictions_table.run_of(
        samples, predictions_table.kind_of(options.metrics, samples), options
    )
    # Their own filters have cleaned their reports.
    return replace(run, parser="filtered") if run.parser == "report" else run


def _from_our_log(lines: Sequence[tuple[int, Any]], logged: Sequence[Sample], path: Path) -> Run:
    """Each document holds the record's first line, and its own but for the reply."""
    headers, samples = [], []
    for (number, line), its in zip(lines, logged, strict=True):
        try:
            header, sample = (json.loads(line["doc"][key]) for key in ("cxr", "sample"))
            samples.append((number, sample | {"reply": its.reply, "opening": its.opening}))
            if header["n"] != 0:  # other ranks than the first do not learn how the run ended
                headers.append((number, header))
        except (TypeError, KeyError, ValueError, RecursionError):
            raise SetupError(f"{path}, line {number}: is damaged. Score the run record.") from None
    if not headers:
        raise SetupError(f"{path} lacks the lines of the run's first process. Copy it again.")
    if strays := [number for number, header in headers if header != headers[0][1]]:
        raise SetupError(f"{path}, line {strays[0]}: is from another run. Keep the lines of one.")
    return record.from_lines([headers[0], *samples], path)


def _logged_sample(line: Any, where: str) -> Sample:
    opening = ""
    match line:
        case {"arguments": {"gen_args_0": {"arg_0": prompt}}}:
            opening = opening_in(prompt)
    match line:
        case {"doc_id": int(place), "target": str(reference), "filtered_resps": [str(reply)]}:
            return Sample(numbered_id(place), reply, reference, opening=opening)
    raise SetupError(
        f"{where}: there is not exactly one generated text and its target. Only the logs of "
        "generate_until tasks can be scored."
    )
