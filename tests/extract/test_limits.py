"""Input past a limit is refused, in a process whose memory and processor time are capped."""

import gzip
import resource
import struct
import subprocess
import sys
import tarfile
import zipfile

import py7zr
import pytest

from ctk_catalog.extract.containers import listing
from ctk_catalog.extract.limits import MAX_MEMBER_BYTES, MAX_MEMBERS


def header(name, size=0, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def zip_that_claims_a_huge_member(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("libcudart.so.13", b"x")
        archive.infolist()[0].file_size = MAX_MEMBER_BYTES + 1


def zip_directory(path, count):
    entry = struct.pack("<4s24xH16x", b"PK\1\2", 1) + b"x"
    size = len(entry) * count
    path.write_bytes(entry * count + struct.pack("<4s8xII2x", b"PK\5\6", size, 0))


def seven_zip_with_a_huge_directory(path):
    with py7zr.SevenZipFile(path, "w", filters=[{"id": py7zr.FILTER_COPY}]) as archive:
        for index in range(400):
            archive.writestr(b"", f"{index}{'a' * 22_000}")


CASES = {
    "7z-directory": seven_zip_with_a_huge_directory,
    "tar-member": lambda path: path.write_bytes(
        gzip.compress(header("libcudart.so.13", MAX_MEMBER_BYTES + 1))
    ),
    "tar-members": lambda path: path.write_bytes(gzip.compress(header("a") * 10_000) * 1000),
    "zip-member": zip_that_claims_a_huge_member,
    "zip-members": lambda path: zip_directory(path, MAX_MEMBERS + 1),
    "zip-directory": lambda path: zip_directory(path, 2_000_000),
    "listing-size": lambda path: path.write_bytes(b"x" * (listing.MAX_BYTES + 1)),
    "listing-members": lambda path: path.write_bytes(b"....A 1 a.txt\n" * (MAX_MEMBERS + 1)),
    "listing-lines": lambda path: path.write_bytes(b"a\n" * (listing.MAX_BYTES // 2)),
}


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused(tmp_path, case):
    CASES[case](tmp_path / "input")
    command = [
        sys.executable,
        "-c",
        "from ctk_catalog.cli import main; main()",
        "scan",
        tmp_path / "input",
    ]
    result = subprocess.run(command, preexec_fn=capped, capture_output=True, text=True)
    assert result.returncode == 2, result.stderr
    assert "the limit" in result.stderr
