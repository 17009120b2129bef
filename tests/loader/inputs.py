"""NVIDIA's wheels that the tests load. Run as a module, it caches the Windows tests' inputs."""

import sys

from ctk_catalog.model.platform import Platform
from ctk_catalog.model.release import Release
from ctk_catalog.workspace import Workspace
from support import downloads

from . import made_up

PLATFORM = Platform.host()

PINS = {
    ("cudart", 12): "nvidia-cuda-runtime-cu12==12.9.79",
    ("cudart", 13): "nvidia-cuda-runtime==13.1.80",
    ("nvrtc", 12): "nvidia-cuda-nvrtc-cu12==12.9.86",
    ("nvrtc", 13): "nvidia-cuda-nvrtc==13.1.115",
    ("nvfatbin", 12): "nvidia-nvfatbin-cu12==12.9.82",
    ("nvfatbin", 13): "nvidia-nvfatbin==13.1.115",
    ("nvvm", 12): "nvidia-cuda-nvcc-cu12==12.9.86",
    ("nvvm", 13): "nvidia-nvvm==13.1.115",
    ("cupti", 12): "nvidia-cuda-cupti-cu12==12.9.79",
    ("cupti", 13): "nvidia-cuda-cupti==13.1.115",
}
CUDART_11 = "nvidia-cuda-runtime-cu11==11.8.89"
_RELEASES = {12: "12.9.1", 13: "13.1.1"}
_UNCATALOGUED = ("opencl", "sanitizer", "nvtx")


def installed(library, major):
    return downloads.unpacked(PINS[library, major], PLATFORM)


def peer():
    return downloads.unpacked("cuda-pathfinder==1.10.2")


def release(major, platform, holding=("libraries",)):
    """Return each wheel of that major's release that has such rows of evidence, unpacked."""
    record = Workspace.shipped().evidence.get(Release.parse(_RELEASES[major]), Platform(platform))
    pins = set()
    for reading in record.readings:
        package = reading.origin.package
        is_wheel = reading.origin.name.endswith(".whl")  # cuobjclient comes only from conda
        if is_wheel and any(getattr(reading, key) for key in holding):
            pins.add(f"{package.project}=={package.version}")
    pins = sorted(pins)
    if "artifacts" not in holding:
        pins = [pin for pin in pins if not any(word in pin for word in _UNCATALOGUED)]
    return [downloads.unpacked(pin, platform) for pin in pins]


if __name__ == "__main__":
    made_up.built("windows")
    for pin in (*PINS.values(), CUDART_11):
        downloads.unpacked(pin, "windows-x86_64")
    downloads.unpacked(PINS["cudart", 13], "linux-x86_64")
    peer()
    if "full" in sys.argv:
        for major in _RELEASES:
            release(major, "windows-x86_64", holding=("libraries", "artifacts"))
