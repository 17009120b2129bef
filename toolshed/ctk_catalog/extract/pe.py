"""Read a DLL's architecture and imports."""

import mmap
import re
from typing import IO

import pefile

from . import decoys
from .member import Header, Skip, Unreadable

MAGIC = b"MZ"
_ARCHES = {0x8664: "x86_64", 0xAA64: "aarch64"}
_IMPORTS = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
_SYSTEM_LIBRARY = re.compile(
    r"(api-ms-.*|[a-z]+(2_)?32|ntdll|version|psapi|shlwapi|dbghelp|bcrypt|setupapi|iphlpapi|mswsock|msvc.*|vcruntime.*|ucrtbase)\.dll",
    re.IGNORECASE,
)


def read(file: IO[bytes]) -> Header:
    file.flush()  # on Windows mmap moves the file's position, and a buffer that was read ahead then fails to close
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        try:
            # A full load of a 600 MB DLL does not end.
            dll = pefile.PE(data=image, fast_load=True)
            dll.parse_data_directories([_IMPORTS], import_dllnames_only=True)
        except Exception as error:  # damage surfaces as nearly any exception
            raise Unreadable(f"its PE headers do not parse ({error})") from error
        end = max(
            (section.PointerToRawData + section.SizeOfRawData for section in dll.sections),
            default=0,
        )
        if end > len(image) or len(dll.sections) < dll.FILE_HEADER.NumberOfSections:
            raise Unreadable(f"it ends after {len(image):,} bytes, before its last section does")
    if dll.FILE_HEADER.Machine not in _ARCHES:
        raise Skip(
            decoys.THIRTY_TWO_BIT
            if dll.PE_TYPE == pefile.OPTIONAL_HEADER_MAGIC_PE
            else decoys.OTHER_ARCH
        )
    imports = (
        entry.dll.decode(errors="replace") for entry in getattr(dll, "DIRECTORY_ENTRY_IMPORT", ())
    )
    return Header(
        None,
        _ARCHES[dll.FILE_HEADER.Machine],
        tuple(n for n in imports if not _SYSTEM_LIBRARY.fullmatch(n)),
    )
