"""Tell NVIDIA's conda packages and debs from those of other projects, such as libgcc."""

import re

ANOTHER_PROJECT = "another project's package"

# Some of NVIDIA's packages have an open licence, or state none.
_NAME = re.compile(
    r"cuda|cuda-.*|cudatoolkit|nsight.*|lib(cu|nv|np)[a-z]+(-dev)?-[1-9][0-9]-[0-9]+"
    r"|(lib)?(cu(dart|pti|blas|fft|file|rand|solver|sparse|dnn|dss|tensor|statevec|densitymat"
    r"|pauliprop|stabilizer|tlass)|nv(rtc|vm|jitlink|fatbin|jpeg|shmem|pl)|npp|nccl|mathdx).*"
)
# A licence that only begins with another, such as Apache's, covers code that was bundled.
_LICENCE = re.compile(r"(LicenseRef-)?(NVIDIA|\w+[- ]Software[- ]License[- ]Agreement\Z)", re.I)
_MAINTAINER = re.compile(r"nvidia|cudatools", re.IGNORECASE)


def is_nvidias_package(name: str, licence: str = "", maintainer: str = "") -> bool:
    """A component that is new has an unknown name, but NVIDIA's licence or maintainer."""
    return bool(_NAME.fullmatch(name) or _LICENCE.match(licence) or _MAINTAINER.search(maintainer))
