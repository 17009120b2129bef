import pytest

from ctk_catalog.errors import Error
from ctk_catalog.extract.inputs import extract
from support.binaries import put
from support.workspaces import LISTINGS, filed

DLLS = {
    "cudart64_12.dll",
    "cublas64_12.dll",
    "cublasLt64_12.dll",
    "nvrtc64_120_0.dll",
    "nvvm64_40_0.dll",
    "cupti64_2025.2.1.dll",
}
PLAIN = (LISTINGS / "plain.txt").read_text("utf-8")


def binaries(path):
    return [binary for scan in extract([str(path)], windows=True) for binary in scan.binaries]


def listing(folder, *paths, name="cuda_13.4.1_windows.txt"):
    lines = (f"2026-05-28 10:20:30 ....A           42               {path}\n" for path in paths)
    return put(folder / name, "".join(lines).encode())


@pytest.mark.parametrize(
    "name", sorted(path.name for path in LISTINGS.glob("*.txt") if "bad-" not in path.name)
)
def test_every_form_of_listing_gives_the_same_names(name):
    assert {binary.name for binary in binaries(LISTINGS / name)} == DLLS


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bad-cut-short.txt", "before the closing rule"),
        ("bad-truncated-download.txt", "incomplete or damaged archive"),
    ],
)
def test_bad_listing_is_refused_with_its_cause(name, cause):
    with pytest.raises(Error, match=f"{name} .*{cause}"):
        binaries(LISTINGS / name)


@pytest.mark.parametrize(
    "data",
    [
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.replace("\n", "  \r\r\n").encode(),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16-be"),
        PLAIN.encode("cp1252"),
        f"PS C:\\> 7z l cuda.exe\n\n{PLAIN}\nPS C:\\>".encode(),
    ],
    ids=["cr", "doubled-cr", "bom", "utf-16-be", "cp1252", "console"],
)
def test_listing_is_read_as_people_save_it(tmp_path, data):
    path = put(tmp_path / "saved.txt", data)
    assert {binary.name for binary in binaries(path)} == DLLS
    assert filed(path) == {"saved.txt": ["12.9.1"]}


def test_architecture_comes_from_the_folders(tmp_path):
    path = listing(
        tmp_path,
        "libcublas/cublas/bin/arm64/cublas64_13.dll",
        "libnvvm/nvvm/nvvm/bin/nvvm64_40_0.dll",
        "libnvvm/nvvm/nvvm/bin/x64/nvvm64_40_0.dll",
    )
    assert [(each.folder, each.arch) for each in binaries(path)] == [
        ("bin/arm64", "aarch64"),
        ("nvvm/bin", "aarch64"),
        ("nvvm/bin/x64", "x86_64"),
    ]


def test_whatever_is_bundled_beside_the_components_is_skipped(tmp_path):
    path = listing(
        tmp_path, "cuda_cudart/cudart/bin/cudart64_13.dll", "NextYearsApp/bin/cudart64_110.dll"
    )
    assert [binary.name for binary in binaries(path)] == ["cudart64_13.dll"]
