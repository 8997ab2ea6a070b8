"""The layouts of Open-i, which may lie side by side in its folder."""

from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.datasets.folders import Copy, Download

OPENI = Download("openi", "Open-i", "https://openi.nlm.nih.gov/imgs/collections/")

NLM_REPORT = r"\d+\.xml"
KAGGLE = "indiana_reports.csv"
R2GEN = "annotation.json"
REXRANK = "ReXRank_IUXray_test.json"

_TABLES = {
    KAGGLE: "Kaggle's copy, for cxr_findings_openi_kaggle",
    R2GEN: "R2Gen's split, for cxr_findings_openi_r2gen",
    REXRANK: "ReXrank's file, for cxr_findings_openi_rexrank",
}


def require(copy: Copy, table: str, origin: str) -> Path:
    if path := copy.find(table):
        return path
    raise SetupError(
        f"{lack(copy, table)} Get it from {origin}, and put it in a folder named openi inside "
        "CXR_DATA."
    )


def lack(copy: Copy, wanted: str) -> str:
    """Sentences that say where `wanted` was looked for, and what was there instead."""
    if copy.root is None:
        return f"There is no {wanted}: CXR_DATA is not set."
    others = ["NLM's release, for cxr_findings"] if copy.files(NLM_REPORT) else []
    others += [layout for table, layout in _TABLES.items() if copy.find_all(table)]
    instead = f" That folder holds {', and '.join(others)}." if others else ""
    return f"There is no {wanted} in {copy.root}.{instead}"
