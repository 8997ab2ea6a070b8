"""How well the rule-based labeller agrees with CheXbert and with NLM's human coding of Open-i.

    python benchmarks/labeller_agreement.py DATA [--half tuning|held-out]

docs/verification.md lists what DATA holds. Change rules only by what the tuning half shows.
"""

import argparse
import csv
import hashlib
import json
import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from cxr_tasks.text.labeller import VERSION, label_report
from cxr_tasks.text.labels import FINDINGS, Label

TUNING, HELD_OUT = "tuning", "held-out"
NO_FINDING, *THIRTEEN_FINDINGS = FINDINGS
RESAMPLES = 2000
DEFINITE = frozenset({Label.POSITIVE})
DEFINITE_OR_UNCERTAIN = frozenset({Label.POSITIVE, Label.UNCERTAIN})

CHEXBERT_CELLS = {
    "": Label.UNMENTIONED,
    "1.0": Label.POSITIVE,
    "0.0": Label.NEGATIVE,
    "-1.0": Label.UNCERTAIN,
}
# Infiltration and Pleural_Thickening are left out: each is a small part of a CheXpert finding.
NLM_COLUMNS = {
    "Cardiomegaly": ("Cardiomegaly",),
    "Lung Lesion": ("Mass", "Nodule"),
    "Edema": ("Edema",),
    "Consolidation": ("Consolidation",),
    "Pneumonia": ("Pneumonia",),
    "Atelectasis": ("Atelectasis",),
    "Pneumothorax": ("Pneumothorax",),
    "Pleural Effusion": ("Effusion",),
}

Counts = NDArray[np.int64]  # last axis: true positives, false positives, false negatives


@dataclass(frozen=True)
class Report:
    text: str
    half: str
    reference: Mapping[str, Label]


def normalised(text: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", text.lower()))


def half_of(text: str) -> str:
    digest = hashlib.sha256(normalised(text).encode()).digest()
    return HELD_OUT if digest[0] % 2 else TUNING


def distinct_in_half(reports: Iterable[Report], half: str) -> list[Report]:
    """The first report of each wording, so that a template counts once."""
    by_wording: dict[str, Report] = {}
    for report in reports:
        by_wording.setdefault(normalised(report.text), report)
    return [report for report in by_wording.values() if report.half == half]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def chexbert_reports(data: Path) -> Iterator[Report]:
    splits = json.loads((data / "openi-full/r2gen/annotation.json").read_bytes())
    texts = {study["id"]: study["report"] for split in splits.values() for study in split}
    for row in read_rows(data / "openi-labels/chexbert_r2gen_id2tag.csv"):
        text = texts[row["Id"]]
        yield Report(text, half_of(text), {name: CHEXBERT_CELLS[row[name]] for name in FINDINGS})


def nlm_sections(data: Path) -> dict[str, tuple[str, str]]:
    """Findings and Impression by study."""
    sections = {}
    with tarfile.open(data / "openi-full/NLMCXR_reports.tgz") as archive:
        for member in archive:
            if file := archive.extractfile(member):
                root = ElementTree.parse(file).getroot()
                sections[f"CXR{Path(member.name).stem}"] = (
                    root.findtext(".//AbstractText[@Label='FINDINGS']", ""),
                    root.findtext(".//AbstractText[@Label='IMPRESSION']", ""),
                )
    return sections


def nlm_reports(data: Path) -> Iterator[Report]:
    sections = nlm_sections(data)
    for row in read_rows(data / "openi-labels/openi_gld_std14.csv"):
        findings, impression = sections[row["filename"]]
        reference = {
            name: Label.POSITIVE if any(row[c] == "1" for c in columns) else Label.UNMENTIONED
            for name, columns in NLM_COLUMNS.items()
        }
        if findings or impression:
            # Split by Findings, the text that CheXbert saw, so both comparisons hold out the same.
            yield Report(f"{findings}\n\n{impression}", half_of(findings or impression), reference)


def count(reports: Sequence[Report], findings: Sequence[str], present: frozenset[Label]) -> Counts:
    """Counts by report and finding, where the labels in `present` mean yes on both sides."""
    labelled = [dict(zip(FINDINGS, label_report(r.text), strict=True)) for r in reports]
    ours = np.array([[labels[name] in present for name in findings] for labels in labelled])
    theirs = np.array([[r.reference[name] in present for name in findings] for r in reports])
    return np.stack([ours & theirs, ours & ~theirs, ~ours & theirs], axis=-1).astype(np.int64)


def micro_f1(counts: Counts) -> float:
    agreed, extra, missed = counts.reshape(-1, 3).sum(axis=0)
    return float(2 * agreed / (2 * agreed + extra + missed)) if agreed else 0.0


def bootstrap_interval(counts: Counts) -> tuple[float, float]:
    """The central 95% of micro-F1 over resamples of reports."""
    by_report = counts.sum(axis=1)
    generator = np.random.default_rng(0)
    scores = [micro_f1(generator.choice(by_report, len(by_report))) for _ in range(RESAMPLES)]
    low, high = np.quantile(scores, [0.025, 0.975])
    return float(low), float(high)


def print_table(findings: Sequence[str], counts: Counts) -> None:
    print(f"  {'':28}{'both':>6}{'rules only':>12}{'reference only':>16}{'F1':>8}")
    for name, column in zip(findings, counts.sum(axis=0), strict=True):
        agreed, extra, missed = column
        score = f"{micro_f1(column):.3f}" if column.any() else "-"
        print(f"  {name:28}{agreed:6}{extra:12}{missed:16}{score:>8}")


def print_micro_f1(title: str, counts: Counts) -> None:
    low, high = bootstrap_interval(counts)
    print(f"  micro-F1, {title}: {micro_f1(counts):.3f} (95% interval {low:.3f} to {high:.3f})")


def print_agreement(title: str, reports: Sequence[Report], findings: Sequence[str]) -> None:
    print(f"\n{title}: {len(reports)} distinct reports")
    definite = count(reports, findings, DEFINITE)
    print_table(findings, definite)
    print_micro_f1("definite positives", definite)
    print_micro_f1("uncertain as positive", count(reports, findings, DEFINITE_OR_UNCERTAIN))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with openi-full and openi-labels")
    parser.add_argument("--half", choices=[TUNING, HELD_OUT], default=TUNING)
    arguments = parser.parse_args()
    try:
        by_chexbert = distinct_in_half(chexbert_reports(arguments.data), arguments.half)
        by_nlm = distinct_in_half(nlm_reports(arguments.data), arguments.half)
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing; docs/verification.md lists the files")

    print(f"Rules version {VERSION}, {arguments.half} half")
    print_agreement("CheXbert, on Findings", by_chexbert, THIRTEEN_FINDINGS)
    print()
    print_table([NO_FINDING], count(by_chexbert, [NO_FINDING], DEFINITE))
    print_agreement("NLM's human coding, on Findings and Impression", by_nlm, list(NLM_COLUMNS))


if __name__ == "__main__":
    main()
