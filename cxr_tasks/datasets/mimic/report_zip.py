"""A few thousand reports from a zip of 227,835.

`zipfile` takes longer to index that archive than all the rest of the reading. So the wanted entries
are picked straight from its central directory, and `zipfile` is left anything out of the ordinary.
"""

import os
import re
import struct
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.text import open_member

_MAX_REPORT_BYTES = 2**20
_REPORT_NAME = re.compile(r"(?:^|[/\\])s(\d+)\.txt$")
_REPORT_IN_DIRECTORY = re.compile(rb"/s(\d+)\.txt")
# The records of the zip format, with only the fields that are used.
_END = struct.Struct("<12xII")  # the directory's size and offset
_END_64 = struct.Struct("<40xQQ")
_ENTRY = struct.Struct("<10xH4xIIIH12xI")  # method, CRC, both sizes, name's length, offset
_FILE_HEADER = struct.Struct("<26xHH")  # the lengths of the name and of the extra field
_TAIL_BYTES = 2**16 + 128  # the end records, and the longest comment


def read_zipped(archive: Path, studies: Collection[str]) -> dict[str, bytes]:
    """The reports of those of `studies` that the archive holds."""
    try:
        with archive.open("rb") as file:
            reports = _picked(file, studies)
            return reports if len(reports) == len(studies) else _indexed(file, studies)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise SetupError(
            f"{archive} is damaged, cut off or not a plain zip archive. Download it again."
        ) from None
    except OSError as error:
        raise SetupError(f"Cannot read {archive}: {error.strerror}. Check the file.") from None


def _indexed(file: BinaryIO, studies: Collection[str]) -> dict[str, bytes]:
    reports = {}
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if (match := _REPORT_NAME.search(entry.filename)) and match[1] in studies:
                if entry.file_size > _MAX_REPORT_BYTES:
                    raise zipfile.BadZipFile
                with open_member(archive, entry) as report:
                    reports[match[1]] = report.read(_MAX_REPORT_BYTES + 1)
    return reports


def _picked(file: BinaryIO, studies: Collection[str]) -> dict[str, bytes]:
    """Gives nothing, unless all that it reads is as expected and passes its checksum."""
    wanted = {study.encode() for study in studies}
    reports = {}
    try:
        directory = _central_directory(file)
        for match in _REPORT_IN_DIRECTORY.finditer(directory):
            if match[1] not in wanted:
                continue
            start = directory.rindex(b"PK\1\2", 0, match.start())
            method, crc, packed, size, name_length, offset = _ENTRY.unpack_from(directory, start)
            is_its_name = start + _ENTRY.size + name_length == match.end()
            if not is_its_name or max(packed, size) > _MAX_REPORT_BYTES:
                return {}
            file.seek(offset)
            file.seek(sum(_FILE_HEADER.unpack(file.read(_FILE_HEADER.size))), os.SEEK_CUR)
            data = file.read(packed)
            if method == zipfile.ZIP_DEFLATED:
                data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, size + 1)
            if (len(data), zlib.crc32(data)) != (size, crc):
                return {}
            reports[match[1].decode()] = data
    except (ValueError, struct.error, zlib.error):
        return {}
    return reports


def _central_directory(file: BinaryIO) -> bytes:
    length = file.seek(0, os.SEEK_END)
    file.seek(max(0, length - _TAIL_BYTES))
    tail = file.read()
    end = tail.rindex(b"PK\5\6")
    end_64 = tail.rfind(b"PK\6\6", max(0, end - 128), end)
    size, offset = _END_64.unpack_from(tail, end_64) if end_64 >= 0 else _END.unpack_from(tail, end)
    if offset + size > length:
        raise ValueError("the directory lies outside the file")
    file.seek(offset)
    return file.read(size)
