"""Views for the layouts that state none."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tqdm import tqdm

from cxr_tasks.core.records import Image, Study, View
from cxr_tasks.images import ImageError, view_from_pixels


def with_views_from_pixels(studies: Sequence[Study]) -> list[Study]:
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        results = pool.map(_with_views, studies)
        return list(tqdm(results, "Telling views", len(studies), unit="study", delay=2))


def _with_views(study: Study) -> Study:
    images = tuple(replace(image, view=_view(image)) for image in study.images)
    return replace(study, images=images)


def _view(image: Image) -> View:
    try:
        return view_from_pixels(image.path)
    except ImageError:
        # It may be the image that others score. As a frontal it is reported by the check of the
        # images; as anything else its study would change or vanish unnoticed.
        return View.FRONTAL
