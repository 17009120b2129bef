"""Every shared library in NVIDIA's manifest of 13.5.0 has a descriptor, or a reason for none."""

import pytest

from ctk_catalog.extract import decoys
from ctk_catalog.workspace import Workspace

# The components that are not read. Only their folders are from the manifest; the files are made up.
NOT_IN_WHEELS = [
    "cuda_compat_orin/compat_orin/libcuda.so.1",
    "cuda_gdb/extras/Debugger/lib64/libcudacore.so",
    "cuda_nvml_dev/lib/stubs/libnvidia-ml.so",
    "cuda_sandbox_dev/lib/stubs/libnvidia-sandboxutils.so",
    "nsight_compute/target/libcupti.so.13",
    "nsight_systems/target-linux-x64/libcupti.so.13",
    "nsight_vse/Monitor/cupti64_13.dll",
    "visual_studio_integration/extras/Nvda.Build.CudaTasks.dll",
]


@pytest.fixture(scope="module")
def shipped():
    return Workspace.shipped()


def test_no_library_of_the_evidence_is_unaccounted_for(shipped):
    names = {row.name for reading in shipped.evidence.readings for row in reading.libraries}
    catalog = shipped.catalog
    assert [
        name for name in names if not (catalog.owner(name) or catalog.reason_left_out(name))
    ] == []
    assert catalog.owner("libcuobjclient.so.1").in_toolkit


@pytest.mark.parametrize("path", NOT_IN_WHEELS)
def test_component_of_the_driver_or_of_a_tool_is_skipped_with_a_reason(path):
    assert decoys.find(path)
