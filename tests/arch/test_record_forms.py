"""`arch record --from`, on packages, environments and mirrors."""

import pytest

from support.binaries import put
from support.downloads import unpacked
from support.packages import Mirror, conda_environment, conda_package, deb
from support.workspaces import run

NVRTC = "linux-64/cuda-nvrtc-13.1.115-hecca717_0.conda"
TARGETS = "75 80 86 87 88 89 90 90a 100 100a 100f"


def nvrtc_files(folder):
    libraries = unpacked("nvidia-cuda-nvrtc==13.1.115").glob("nvidia/cu13/lib/libnvrtc*")
    return {f"{folder}/{each.name}": each for each in libraries if ".alt." not in each.name}


@pytest.mark.parametrize("form", ["conda", "folder of packages", "environment", "deb"])
def test_nvrtc_is_found_in_a_package_or_an_environment(catalog, tmp_path, form):
    if form == "deb":
        files = nvrtc_files("usr/local/cuda-13.1/targets/x86_64-linux/lib")
        path = deb(tmp_path, "cuda-nvrtc-13-1", "13.1.115-1", files, "zstd")
    elif form == "environment":
        path = conda_environment()
    elif form == "conda":
        path = conda_package(NVRTC)
    else:
        path = put(tmp_path / "downloads" / NVRTC, conda_package(NVRTC)).parents[1]
    assert TARGETS in run("arch", "record", "13.1.1", "--from", path).stdout


def test_only_the_releases_own_nvrtc_is_taken_from_a_mirror_and_it_is_checked(catalog, tmp_path):
    mirror = Mirror(tmp_path / "mirror")
    earlier = mirror.archive("cuda_nvrtc", "13.1.80", {})
    other = mirror.archive("cuda_cudart", "13.1.80", {})
    mirror.manifest("13.1.0", earlier)
    manifest = mirror.manifest(
        "13.1.1", other, mirror.archive("cuda_nvrtc", "13.1.115", nvrtc_files("lib"))
    )
    for archive in (earlier, other):
        put(archive, b"damaged")
    assert TARGETS in run("arch", "record", "13.1.1", "--from", mirror.root).stdout
    assert TARGETS in run("arch", "record", "--from", manifest).stdout
    assert "sha256" in run("arch", "record", "13.1.0", "--from", mirror.root, code=2).stderr
