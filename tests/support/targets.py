"""The GPU targets of real releases, for tests that take them as given."""

from pathlib import Path

from ctk_catalog.arch import nvrtc

from .downloads import remembered, unpacked


def real_targets(pin, release):
    """Return what that nvrtc builds. It is asked again only when the code that asks has changed."""
    asking = [
        Path(nvrtc.__file__).with_name(name).read_bytes() for name in ("nvrtc.py", "probe.py")
    ]
    answer = remembered(
        (pin, asking), lambda: " ".join(nvrtc.targets(unpacked(pin), release)).encode()
    )
    return tuple(answer.decode().split())
