"""Synthetic phantom radiographs, which need no download."""

from cxr_tasks.core import paths
from cxr_tasks.core.dataset import Dataset, Release, Request
from cxr_tasks.datasets.demo import phantoms


def read(request: Request) -> Release:
    folder = paths.home() / "demo" / f"v{phantoms.VERSION}"
    return Release(f"synthetic-demo.{phantoms.VERSION}", folder, phantoms.studies(folder))


DATASETS = [Dataset("demo", read, "Synthetic phantoms", "Built in", is_open=True)]
