"""The extractors against readings of the same wheels by readelf and pefile."""

import pytest

from ctk_catalog.extract.inputs import extract
from support.binaries import SMALL_WHEELS, full_pins, reference
from support.downloads import wheel

# The readings list only NVIDIA's libraries as needed.
RDMA = ("libibverbs.so.1", "libmlx5.so.1", "librdmacm.so.1")


@pytest.mark.parametrize("extent", ["small", pytest.param("full", marks=pytest.mark.full)])
@pytest.mark.parametrize("platform", ["linux-x86_64", "windows-x86_64"])
@pytest.mark.parametrize("release", SMALL_WHEELS)
def test_wheels_are_read_as_the_reference_reads_them(release, platform, extent):
    pins = full_pins(release, platform) if extent == "full" else SMALL_WHEELS[release].values()
    paths = [wheel(pin, platform) for pin in pins]
    scans = extract(list(map(str, paths)))
    found = {
        (
            scan.source,
            each.folder,
            each.name,
            tuple(name for name in each.needed if name not in RDMA),
        )
        for scan in scans
        for each in scan.binaries
    }
    rows = [
        row for row in reference(release, platform) if row["wheel"] in {path.name for path in paths}
    ]
    companions = {
        f"{row['dir']}/{row['file']}"
        for row in rows
        if ".alt." in row["file"] or "-builtins" in row["file"]
    }
    assert len(found) >= 3
    assert {each.path for scan in scans for each in scan.skipped} >= companions
    assert found == {
        (row["wheel"], row["dir"], row["name"], tuple(sorted(row["needed"])))
        for row in rows
        if f"{row['dir']}/{row['file']}" not in companions
    }
