"""The layouts of Open-i, which may lie side by side in its folder."""

from cxr_tasks.datasets.folders import Copy

NLM_REPORT = r"\d+\.xml"
KAGGLE = "indiana_reports.csv"
R2GEN = "annotation.json"
REXRANK = "ReXRank_IUXray_test.json"

_TABLES = {
    KAGGLE: "Kaggle's copy, for cxr_findings_openi_kaggle",
    R2GEN: "R2Gen's split, for cxr_findings_openi_r2gen",
    REXRANK: "ReXrank's file, for cxr_findings_openi_rexrank",
}


def layouts_in(copy: Copy) -> str:
    """Say in a sentence which layouts are there, for a message about one that is not."""
    found = ["NLM's release, for cxr_findings"] if copy.files(NLM_REPORT) else []
    found += [layout for table, layout in _TABLES.items() if copy.find_all(table)]
    return f"That folder holds {', and '.join(found)}." if found else ""
