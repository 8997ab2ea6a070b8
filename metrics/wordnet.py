"""WordNet 3.0, which nltk does not ship: where it is, and the synonyms that it gives a word."""

import hashlib
import importlib.metadata
import logging
import os
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from cxr_tasks.core import paths
from cxr_tasks.files.cache import cached
from cxr_tasks.files.disk import beside, sole_writer
from cxr_tasks.metrics.core import Runtime, UnavailableError

logger = logging.getLogger(__name__)

ARCHIVE_URL = (
    "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/wordnet.zip"
)
RELEASE = "wordnet-3.0"
DEBIAN_FOLDER = Path("/usr/share/wordnet")

_PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
_FILES = [n.format(part) for part in _PARTS_OF_SPEECH for n in ("index.{}", "data.{}", "{}.exc")]
_MEANING = "0233376a759d"  # Debian's files differ from nltk's in their bytes, but not in this
# nltk insists on this index of 45 topics, which Debian omits. No synonym depends on their names.
_LEXNAMES = "".join(f"{number:02}\ttopic{number}\t0\n" for number in range(45))


def locate(runtime: Runtime) -> Path:
    """Find or make our own copy: nltk refuses files that are linked or that a group can write."""
    copy = paths.home() / "wordnet" / RELEASE
    archive = copy.with_name("wordnet.zip")
    why = "a run or `cxr-tasks fetch` downloads it"
    for source in chain([copy], _sources(), [archive]):
        if source == archive and runtime.download:
            from cxr_tasks.files.download import DownloadError, download

            try:
                download(ARCHIVE_URL, archive)
            except DownloadError as error:
                why = str(error).rstrip(".")
        if not os.path.exists(source):  # noqa: PTH110 (Path.exists raises in a closed folder)
            continue
        if _is_release(files := _read(source)):
            if source != copy:
                _write(files, copy)
            return copy
        why = f"{source} is another release, or damaged"
        logger.warning("Passing over %s, which is not a whole WordNet 3.0.", source)
        if source == archive:
            archive.unlink(missing_ok=True)  # such as a proxy's page; the next run tries again
    raise UnavailableError(
        f"WordNet 3.0 is not on this machine ({why}). Run python -m nltk.downloader wordnet or "
        f"apt install wordnet-base, or put {ARCHIVE_URL} in $CXR_WEIGHTS. The metric "
        "meteor_nltk_no_wordnet needs no data."
    )


def synonyms(words: Iterable[str], folder: Path) -> dict[str, list[str]]:
    """Look up each word's synonyms in any sense, as nltk finds them."""
    finder = f"{RELEASE}|nltk-{importlib.metadata.version('nltk')}"
    return cached(finder, words, partial(_look_up, folder))


def _look_up(folder: Path, words: list[str]) -> Iterator[tuple[str, list[str]]]:
    import nltk.data
    from nltk.corpus.reader.wordnet import WordNetCorpusReader

    class Reader(WordNetCorpusReader):  # type: ignore[misc]
        def map_wn(self, version: str = "") -> None:
            """Skip the map to other releases, which takes seconds and a second WordNet."""

    if str(folder) not in nltk.data.path:
        nltk.data.path.append(str(folder))  # nltk opens no file outside its path
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions")
        reader = Reader(str(folder), None)
    for word in words:
        names = {name for synset in reader.synsets(word) for name in synset.lemma_names()}
        yield word, sorted(names)


def _sources() -> Iterator[Path]:
    """Yield the places where users keep it: lazily, since nltk is slow to import."""
    if weights := paths.existing_folder("CXR_WEIGHTS"):
        yield from (weights / "wordnet", weights / "wordnet.zip")
    import nltk.data

    for root in nltk.data.path:
        yield from (Path(str(root), "corpora", name) for name in ("wordnet", "wordnet.zip"))
    yield DEBIAN_FOLDER


def _read(source: Path) -> dict[str, bytes]:
    """The files of a folder or of nltk's archive, and none if one of them cannot be read."""
    try:
        folder = source if source.is_dir() else zipfile.Path(source, "wordnet/")
        return {name: (folder / name).read_bytes() for name in _FILES}
    except (OSError, EOFError, KeyError, zipfile.BadZipFile, zlib.error):
        return {}


def _is_release(files: dict[str, bytes]) -> bool:
    key = hashlib.sha256(b"\0".join(files.values())).hexdigest()
    return bool(cached("wordnet.1", [key], lambda _: [(key, _meaning(files))])[key] == _MEANING)


def _meaning(files: dict[str, bytes]) -> str | None:
    """A fingerprint of all that synonyms depend on: each word's synsets, and irregular forms."""
    facts = []
    try:
        for part in _PARTS_OF_SPEECH:
            facts += files[f"{part}.exc"].splitlines()
            data = files[f"data.{part}"]
            for line in files[f"index.{part}"].splitlines():
                if not line.startswith(b" "):  # the licence is indented
                    word, _, senses, *rest = line.split()
                    for offset in map(int, rest[-int(senses) :]):
                        fields = data[offset : data.index(b"|", offset)].split()
                        members = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
                        facts.append(b" ".join([word, *sorted(members)]))
    except (LookupError, ValueError):
        return None
    return hashlib.sha256(b"\n".join(sorted(facts))).hexdigest()[:12]


def _write(files: dict[str, bytes], folder: Path) -> None:
    with sole_writer(folder, UnavailableError):
        if _read(folder) == files:  # another job was first
            return
        staging = beside(folder, ".part")
        for leftover in (staging, folder):
            shutil.rmtree(leftover, ignore_errors=True)
        staging.mkdir(mode=0o755)
        for name, content in (files | {"lexnames": _LEXNAMES.encode()}).items():
            (staging / name).touch(mode=0o644)
            (staging / name).write_bytes(content)
        staging.rename(folder)
