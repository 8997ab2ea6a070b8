"""What a task would send, without lm-eval."""

import json

from PIL import Image

from cxr_tasks.core.options import Options
from cxr_tasks.tasks import presentation, questions
from cxr_tasks.tasks.registry import Task


def samples(task, model="", **options):
    task, options = Task.named(task), Options(**options)
    asked = questions.for_task(task, options).questions
    shown = presentation.for_task(task, options, asked, model)
    return {each.id: each for each in shown.samples(asked, questions.check_images(asked))}


def manifest(folder, *rows):
    """A JSON Lines manifest. Each row gets an id and a frontal image, and each image a file."""
    rows = [{"id": f"s{place}", "image": f"{place}.png"} | row for place, row in enumerate(rows)]
    for level, row in enumerate(rows):
        for name in filter(None, map(row.get, ("image", "lateral", "prior"))):
            Image.new("L", (60, 80), level).save(folder / name)
    path = folder / "studies.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
