"""The child process: reads a job from a folder, and writes a line of JSON for each text."""

import json
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.metrics.core import Runtime


def messages(folder: Path) -> Iterator[dict[str, object]]:
    """Yield each text's annotation, until a failure, which names the stage that it came in."""
    job = json.loads((folder / "job.json").read_text())
    stage = "import"
    try:
        from cxr_tasks.metrics import devices
        from cxr_tasks.metrics.radgraph.publisher import Annotator

        stage = "load"
        annotator = Annotator(job["model"], folder)
        stage = "device"
        annotator.move_to(devices.choose(Runtime(job["device"])))
        stage = "text"
        for text in job["texts"]:
            yield annotator.annotate(text, job["max_words"])
    except Exception as error:
        may_be_on_gpu = job["device"] != "cpu" and stage in ("device", "text")
        gpu_full = may_be_on_gpu and devices.is_out_of_memory(error)
        yield {"failure": "gpu" if gpu_full else stage, "cause": _cause(error, stage)}


def _cause(error: Exception, stage: str) -> str:
    if isinstance(error, SetupError):
        return str(error)
    if stage == "text":  # the message might quote the report
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
    if type(error).__name__ == "UnpicklingError":  # torch's message advises running the code
        return "weights.th holds more than tensors"
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


if __name__ == "__main__":
    # The package prints, so standard output is kept for our lines alone.
    with os.fdopen(os.dup(1), "w", buffering=1) as lines:
        os.dup2(2, 1)
        for message in messages(Path(sys.argv[1])):
            lines.write(json.dumps(message) + "\n")
