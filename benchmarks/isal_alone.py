"""The baseline for archives: only inflate a gzip file, or the libraries in wheels."""

import os
import re
import struct
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

from isal import igzip, igzip_lib

BLOCK = 2**18
WORKERS = min(4, os.cpu_count() or 1)
LIBRARY = re.compile(r".*(\.so[.0-9]*|\.dll)")
COMPANION = re.compile(r".*(\.alt\.|-builtins).*")  # which a scan does not read


def inflate_gzip(path):
    buffer = bytearray(BLOCK)
    with igzip.open(path) as stream:
        while stream.readinto(buffer):
            pass


def inflate_libraries(path):
    with zipfile.ZipFile(path) as archive, open(path, "rb") as file:
        for entry in archive.infolist():
            if LIBRARY.fullmatch(entry.filename) and not COMPANION.fullmatch(entry.filename):
                file.seek(entry.header_offset)
                file.seek(sum(struct.unpack("<26xHH", file.read(30))), os.SEEK_CUR)
                inflater = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP_NO_HDR)
                while not inflater.eof:
                    inflater.decompress(file.read(BLOCK) if inflater.needs_input else b"", BLOCK)
                assert inflater.crc == entry.CRC


if sys.argv[1].endswith(".gz"):
    inflate_gzip(sys.argv[1])
else:
    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(inflate_libraries, sorted(sys.argv[1:], key=os.path.getsize, reverse=True)))
