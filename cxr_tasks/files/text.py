"""A file's bytes to text: gzip, zip, encodings, line ends, and files that are not text at all."""

import codecs
import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, cast

from cxr_tasks.core.errors import SetupError

MAX_BYTES = 2**30
GZIP_SIGNATURE = b"\x1f\x8b"

_log = logging.getLogger(__name__)
_HELD_UNMEASURED = 2**26  # bytes; a packed file that holds more is measured before it is read
_LONGEST_PLAIN_LINE = 2**24
_SAVE_AS_CSV = "Save the table as CSV (UTF-8) or JSON Lines."
_NOT_TEXT = {
    b"PK\x03\x04": f"is an Excel workbook (.xlsx) or a zip archive. {_SAVE_AS_CSV}",
    b"\xd0\xcf\x11\xe0": f"is an Excel workbook (.xls). {_SAVE_AS_CSV}",
    b"PAR1\x15": f"is a Parquet file. {_SAVE_AS_CSV}",
    b"BZh91AY": "is compressed with bzip2. Unpack it first.",
    b"\xfd7zXZ": "is compressed with xz. Unpack it first.",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd. Unpack it first.",
    b"{\\rtf": "is a Rich Text document. Save it as plain text.",
    b"version https://git-lfs": "is only a Git LFS pointer. Run `git lfs pull` to get the file.",
}
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
# Whole words of high bytes are GBK, Shift JIS or Cyrillic; Ž inside a word is Mac Roman's é.
_NOT_WESTERN = re.compile(rb"[\x80-\x9f\xa1-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|[a-z][\x88\x8a\x8e]")


@contextmanager
def within_memory(path: Path) -> Iterator[None]:
    """A file under the size limit may still not fit under a job's memory cap."""
    try:
        yield
    except MemoryError:
        raise SetupError(
            f"{path} does not fit in memory. Leave out the columns or rows that are not needed, "
            "or ask for more memory."
        ) from None


def read_text(path: Path) -> str:
    """The text of a file, packed or not, with LF line ends and no byte-order marks."""
    with within_memory(path):
        with _unpacked(path) as file:
            data = _read_bounded(file, path)
        return _text(data, path)


def plain_lines(path: Path) -> Generator[str, None, None]:
    """The lines of `read_text`, one at a time. A ValueError says that only it can read them."""
    size = 0
    with _unpacked(path) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
        while line := text.readline(_LONGEST_PLAIN_LINE):
            size += len(line)
            if size > MAX_BYTES or len(line) == _LONGEST_PLAIN_LINE:
                raise ValueError("too long")
            if "\0" in line or "\x1a" in line:
                raise ValueError("not plain text")
            yield line.removeprefix("\ufeff").removesuffix("\n") + "\n"


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """Only for deflate does `zipfile` bound how much one read unpacks."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError  # as `zipfile` does for a method that it lacks
    return archive.open(member)


def _text(data: bytearray, path: Path) -> str:
    for signature, problem in _NOT_TEXT.items():
        if data.startswith(signature):
            raise SetupError(f"{path} {problem}")
    text = with_lf(_decode(data, path))
    if (position := text.find("\0")) >= 0:
        raise SetupError(
            f"{path}, line {line_at(text, position)}: holds a NUL byte, so the file is damaged or "
            "is not text. Copy it again, or save it as UTF-8."
        )
    # Joined files have a mark at the start of each part, and DOS's `copy` ends them with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    packing = "zip" if path.suffix.lower() == ".zip" else "gzip"
    try:
        with path.open("rb") as file:
            if file.peek(2).startswith(GZIP_SIGNATURE):
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
            elif packing == "zip":
                yield _only_member(zipfile.ZipFile(file), path)
            else:
                _check_size(path.stat().st_size, path)
                yield file
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, UnicodeDecodeError):
        raise SetupError(f"{path} is a damaged or cut-off {packing} file. Copy it again.") from None
    except RuntimeError:
        raise SetupError(f"{path} is encrypted or packed in a rare way. Unpack it first.") from None
    except OSError as error:
        cause = "it is a folder" if path.is_dir() else error.strerror
        raise SetupError(f"Cannot read {path}: {cause}. Check the path.") from None


def _only_member(archive: zipfile.ZipFile, path: Path) -> IO[bytes]:
    members = [
        member
        for member in archive.infolist()
        if not (member.is_dir() or PurePosixPath(member.filename).name.startswith("."))
    ]
    if len(members) != 1:
        raise SetupError(f"{path} holds {len(members)} files, not one. Unpack it first.")
    _check_size(members[0].file_size, path)  # `zipfile` gives no more than is declared here
    return open_member(archive, members[0])


def _read_bounded(file: IO[bytes], path: Path) -> bytearray:
    data = bytearray()
    while chunk := file.read(2**20):
        data += chunk
        _check_size(len(data), path)
        if len(data) == _HELD_UNMEASURED and isinstance(file, gzip.GzipFile) and path.is_file():
            _check_size(file.seek(MAX_BYTES + 1), path)  # unpacks, and keeps nothing
            file.seek(len(data))
    return data


def _check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise SetupError(
            f"{path} holds more than {MAX_BYTES / 2**20:,.0f} MiB, the limit for a text file. "
            "Leave out the columns or rows that are not needed."
        )


def _decode(data: bytearray, path: Path) -> str:
    encoding = _wide_encoding(data) or "utf-8"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = with_lf(data[: error.start].decode(encoding)).count("\n") + 1
    if encoding != "utf-8" or not _is_western(data):
        raise SetupError(
            f"{path}, line {line}: is not {encoding.upper()} text. The file is damaged, cut off "
            "or in another encoding. Save it as UTF-8."
        )
    _log.warning("%s, line %d: is not UTF-8, so the file is read as Windows-1252.", path, line)
    return data.decode("cp1252")


def _wide_encoding(data: bytearray) -> str | None:
    """UTF-16 or UTF-32, known by a byte-order mark or by the zeros in a first ASCII character."""
    for encoding in _WIDE_ENCODINGS:
        first = data[: len("a".encode(encoding))].decode(encoding, errors="replace")
        if first == "\ufeff" or "\t" <= first <= "~":
            return encoding
    return None


def _is_western(data: bytearray) -> bool:
    """Nearly any bytes decode as Windows-1252, so look for signs that they are something else."""
    return not (
        data.startswith(codecs.BOM_UTF8) or _UTF8_LETTER.search(data) or _NOT_WESTERN.search(data)
    )
