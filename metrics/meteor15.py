"""Meteor 1.5 (Denkowski and Lavie 2014), aligned by the Java program that pycocoevalcap ships.

On 0..1, higher is better; the corpus value pools the pairs' counts, and an empty side gives 0.
"""

import importlib.util
import os
import queue
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import IO

import numpy as np
from tqdm import tqdm

from cxr_tasks.files.cache import cached
from cxr_tasks.metrics.core import Array, Metric, Pair, Rows, Runtime, UnavailableError, ratio
from cxr_tasks.metrics.weights import fingerprint
from cxr_tasks.text.preparation import PREPARATIONS

PATIENCE_S = 600  # for one answer; the first waits for the table of paraphrases
MAX_TOKENS = 1000

_TOKEN = re.compile(r"[A-Za-z\d]+|\S")
_INSTALL = 'Run pip install "cxr-tasks[meteor]".'
_JAR = "meteor-1.5.jar"
_FINGERPRINTS = {_JAR: "1e57b4c72c08", "data/paraphrase-en.gz": "c147ac7d2c91"}
# The locale moves the decimal mark, lower-casing and the decoding of the input.
_JAVA_OPTIONS = "-Xmx2G -Duser.language=en -Duser.country=US -Dfile.encoding=UTF-8"
_WITHOUT_TABLES = ("-m", "exact", "-w", "1")  # starts in a moment

# A pair's 23 counts. Where two stand together, they are the prediction's and the reference's.
_COUNTS = re.compile(r"\d+\.0( \d+\.0){22}")
_WORDS, _FUNCTION_WORDS, _BY_STAGE = slice(0, 2), slice(2, 4), slice(4, 20)
_CHUNKS, _MATCHED = 20, slice(21, 23)
_OF_THE_REFERENCE = (1, 3)

_STAGE_WEIGHTS = np.array([1, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75


@dataclass(frozen=True)
class _Meteor15:
    preparation: str

    def prepare(self, runtime: Runtime) -> str:
        list(_ask([request("clear", "clear")], _WITHOUT_TABLES))
        return f"meteor15-{self.preparation}.1"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        prepared = PREPARATIONS[self.preparation]
        asked = [_requests(prepared(pair.prediction), prepared(pair.reference)) for pair in pairs]
        known = counts([line for lines in asked for line in lines])
        rows = np.array([np.sum([known[line] for line in lines], axis=0) for lines in asked])
        # Meteor charges nothing for a pair that is matched whole in one chunk.
        whole = (rows[:, _MATCHED] == rows[:, _WORDS]).all(axis=1) & (rows[:, _CHUNKS] == 1)
        rows[whole, _CHUNKS] = 0
        note = f"predictions aligned only up to {MAX_TOKENS} tokens"
        return Rows(rows, {note: sum(len(lines) > 1 for lines in asked)}, _OF_THE_REFERENCE)


def _requests(prediction: str, reference: str) -> list[str]:
    """Align only a prediction's start, and count the rest: a long loop would stall Java."""
    beyond = islice(_TOKEN.finditer(prediction), MAX_TOKENS, None, MAX_TOKENS)
    cuts = [0, *(token.start() for token in beyond), len(prediction)]
    first, *others = (prediction[start:end] for start, end in pairwise(cuts))
    return [request(first, reference), *(request(part, "") for part in others)]


def _score(sums: Array) -> Array:
    """Compute what the program answers to EVAL, for every resample at once."""
    by_stage = sums[..., _BY_STAGE].reshape(*sums.shape[:-1], 4, 2, 2)  # stage, kind of word, side
    matched = np.einsum("...skp,s,k->...p", by_stage, _STAGE_WEIGHTS, [_DELTA, 1 - _DELTA])
    function_words = sums[..., _FUNCTION_WORDS]
    length = _DELTA * (sums[..., _WORDS] - function_words) + (1 - _DELTA) * function_words
    precision, recall = np.moveaxis(ratio(matched, length), -1, 0)
    mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    fragmentation = ratio(sums[..., _CHUNKS], sums[..., _MATCHED].mean(axis=-1))
    return np.asarray(mean * (1 - _GAMMA * fragmentation**_BETA))


def request(prediction: str, reference: str) -> str:
    """Write one line of the program's protocol, without line breaks or its separator."""
    sides = (" ".join(text.replace("|||", "").split()) for text in (reference, prediction))
    return " ||| ".join(["SCORE", *sides])


def counts(requests: Sequence[str]) -> dict[str, list[float]]:
    return cached("meteor15.1", requests, _ask)


def _ask(requests: list[str], options: Sequence[str] = ()) -> Iterator[tuple[str, list[float]]]:
    with closing(_output(requests, options)) as output:
        remarks: list[str] = []
        for line in tqdm(requests, desc="Meteor 1.5", unit="pair", delay=20):
            for answer in output:
                if _COUNTS.fullmatch(answer):
                    yield line, [float(count) for count in answer.split()]
                    break
                if not answer.startswith(("Picked up", "at ", "NOTE: Picked up")):
                    remarks.append(answer)
            else:
                raise UnavailableError(
                    f"Java stopped before Meteor 1.5 was done: {_cause(remarks)}. It needs Java 8 "
                    "or later and 2 GB of memory."
                )


def _cause(remarks: list[str]) -> str:
    """Find the first complaint. Name only an exception's class: its text may quote a report."""
    exception = re.search(r"\bjava\.[\w.]+(Error|Exception)", "\n".join(remarks))
    return exception[0] if exception else next(filter(None, remarks), "it gave no reason")


def _output(requests: list[str], options: Sequence[str]) -> Generator[str, None, None]:
    """Run the program and yield its lines. It never outlives this generator."""
    jar = _program() / _JAR
    command = [_java(), "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm", *options]
    # Java reads this variable last, so the user's other settings cannot override ours.
    java_options = f"{os.environ.get('_JAVA_OPTIONS', '')} {_JAVA_OPTIONS}".strip()
    with tempfile.TemporaryFile() as questions:
        questions.writelines(f"{line}\n".encode(errors="replace") for line in requests)
        questions.seek(0)
        try:
            child = subprocess.Popen(
                command,
                stdin=questions,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=os.environ | {"_JAVA_OPTIONS": java_options},
            )
        except OSError as error:
            raise UnavailableError(f"Cannot run {command[0]}: {error.strerror}.") from error
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    threading.Thread(target=_relay, args=(child.stdout, lines), daemon=True).start()
    try:
        while (line := lines.get(timeout=PATIENCE_S)) is not None:
            yield line
    except queue.Empty:
        raise UnavailableError(
            f"Meteor 1.5 gave no answer in {PATIENCE_S} s, and Java was stopped."
        ) from None
    finally:
        child.kill()
        child.wait()


def _relay(stream: IO[bytes], lines: queue.SimpleQueue[str | None]) -> None:
    with stream:
        for line in stream:
            lines.put(line.decode(errors="replace").strip())
    lines.put(None)


def _java() -> str:
    java_home = os.environ.get("JAVA_HOME")
    java = shutil.which("java") or (java_home and shutil.which("java", path=Path(java_home, "bin")))
    if not java:
        raise UnavailableError(
            "Meteor 1.5 needs Java, which is neither on PATH nor in JAVA_HOME. Install it, as with "
            "apt install default-jre-headless or conda install openjdk."
        )
    return java


def _program() -> Path:
    package = importlib.util.find_spec("pycocoevalcap")
    if not (package and package.submodule_search_locations):
        raise UnavailableError(f"Meteor 1.5 comes with pycocoevalcap, which is absent. {_INSTALL}")
    folder = Path(next(iter(package.submodule_search_locations)), "meteor")
    for name, expected in _FINGERPRINTS.items():
        if not (folder / name).is_file() or fingerprint(folder / name) != expected:
            raise UnavailableError(
                f"{folder / name} is missing or is not Meteor 1.5's. Run pip install "
                "--force-reinstall --no-deps pycocoevalcap==1.2."
            )
    return folder


def metrics() -> Iterator[Metric]:
    for suffix, preparation in (("", "raw"), ("_r2gen", "r2gen")):
        yield Metric(
            f"meteor15{suffix}", _Meteor15(preparation), _score, needs="the extra meteor, and Java"
        )
