"""A small toolkit that mirrors the shapes of NVIDIA's, under names that no machine has, as real shared libraries.

xrt stands for cudart, xrtc for nvrtc, xlink for nvJitLink, xvvm for nvvm, xdnn for cuDNN and xdrv for the driver.
Each build notes in a log that its code ran, and exports `int major(void)`.
"""

import hashlib
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from ctk_catalog.model.catalog import Catalog, Descriptor
from ctk_catalog.model.evidence import Evidence
from support import downloads
from support.model import binary, record

SYSTEM = "windows" if sys.platform == "win32" else "linux"


class Build(NamedTuple):
    library: str
    major: int
    version: int  # the number in its name
    links: tuple[str, ...] = ()
    code: str = ""

    def name(self, system=SYSTEM):
        return (
            f"{self.library}64_{self.version}.dll"
            if system == "windows"
            else f"lib{self.library}.so.{self.version}"
        )

    def wheel_folder(self, system=SYSTEM):
        if self.major == 13 and self.library != "xdnn":
            return "nvidia/cu13/bin/x86_64" if system == "windows" else "nvidia/cu13/lib"
        return f"nvidia/{self.library}/{'bin' if system == 'windows' else 'lib'}"

    def toolkit_folder(self):
        folder = "lib64" if SYSTEM == "linux" else "bin/x64" if self.major == 13 else "bin"
        return f"xvvm/{folder}" if self.library == "xvvm" else folder


_OPENS_BUILTINS = """
#ifdef _WIN32
#include <windows.h>
int compile(void) { return LoadLibraryA("xrtc-builtins64_%d.dll") != 0; }
#else
#include <dlfcn.h>
int compile(void) { return dlopen("libxrtc-builtins.so.%d", RTLD_NOW) != 0; }
#endif
"""
_OWN_MAJOR = "int major(void); int own_major(void) { return major(); }"

BUILDS = {
    "xdrv": Build("xdrv", 0, 1),
    "xrt12": Build("xrt", 12, 12),
    "xrt13": Build("xrt", 13, 13),
    "xrt14": Build("xrt", 14, 14),
    "xrtc12": Build("xrtc", 12, 12, code=_OPENS_BUILTINS % (12, 12)),
    "xrtc13": Build("xrtc", 13, 13, code=_OPENS_BUILTINS % (13, 13)),
    "builtins12": Build("xrtc-builtins", 12, 12),
    "builtins13": Build("xrtc-builtins", 13, 13),
    "xvvm12": Build("xvvm", 12, 4),
    "xvvm13": Build("xvvm", 13, 4),
    "xlink12": Build("xlink", 12, 12),
    "xlink12old": Build("xlink", 12, 12),  # lacks the symbol that xsparse12 uses
    "xlink13": Build("xlink", 13, 13),
    "xblas12": Build("xblas", 12, 12, code=_OWN_MAJOR),
    "xblas13": Build("xblas", 13, 13, code=_OWN_MAJOR),
    "xsparse12": Build("xsparse", 12, 12, ("xlink12",)),
    "xsparse13": Build("xsparse", 13, 12),
    "xsolver12": Build("xsolver", 12, 11, ("xblas12", "xsparse12")),
    "xsolver13": Build("xsolver", 13, 12, ("xblas13", "xsparse13")),
    "xsolverMg13": Build("xsolverMg", 13, 12, ("xblas13", "xsparse13")),
    "xdnn12": Build("xdnn", 12, 9),
    "xdnn13": Build("xdnn", 13, 9),
    "xmp13": Build("xmp", 13, 13, ("xdrv",), code=_OWN_MAJOR),
    "xnet13": Build("xnet", 13, 1, ("xmp13", "xblas13")),
    "xrand13": Build("xrand", 13, 10),
    "xrand13new": Build("xrand", 13, 11),
    "foreign": Build("xforeign", 13, 1),
    "xjpeg13": Build("xjpeg", 13, 13, ("foreign",)),
}
_UNRECORDED = ("xrt14", "xlink12old", "xrand13new", "builtins12", "builtins13", "foreign")
_POLICY = {
    "xrt": {},
    "xrtc": {"companions_linux": ("libxrtc-builtins.so.*",), "requires_add_dll_directory": True},
    "xvvm": {
        "anchor_rel_dirs_linux": ("xvvm/lib64",),
        "anchor_rel_dirs_windows": ("xvvm/bin/x64", "xvvm/bin"),
        "ctk_root_canary_anchor_libnames": ("xrt",),
    },
    "xlink": {},
    # No evidence shows these names.
    "xrand": {"linux_sonames": ("libxrand.so.11",), "windows_dlls": ("xrand64_11.dll",)},
    "xblas": {},
    "xsparse": {"dependencies": ("xlink",)},
    "xsolver": {"dependencies": ("xblas", "xsparse")},
    "xsolverMg": {"dependencies": ("xblas",)},
    "xjpeg": {},
    "xdnn": {"packaged_with": "other", "dependencies": ("xblas",), "root_env_vars": ("XDNN_PATH",)},
    "xmp": {"packaged_with": "other", "requires_rtld_deepbind": True},
    "xnet": {"packaged_with": "other"},
    "xdrv": {"packaged_with": "driver", "site_packages_linux": (), "site_packages_windows": ()},
    "xelsewhere": {"linux_sonames": ("libxelsewhere.so.1",)}
    if SYSTEM == "windows"
    else {"windows_dlls": ("x.dll",)},
}
_RECORDED = sorted(
    (BUILDS[key] for key in BUILDS if key not in _UNRECORDED), key=lambda build: -build.major
)


def _descriptor(library):
    builds = [build for build in _RECORDED if build.library == library]
    windows_folders = [build.wheel_folder("windows") for build in builds]
    fields = {
        "packaged_with": "ctk",
        "linux_sonames": tuple(dict.fromkeys(build.name("linux") for build in builds)),
        "windows_dlls": tuple(dict.fromkeys(build.name("windows") for build in builds)),
        "site_packages_linux": tuple(
            dict.fromkeys(build.wheel_folder("linux") for build in builds)
        ),
        "site_packages_windows": tuple(dict.fromkeys(["nvidia/cu13/bin/arm64", *windows_folders])),
        "anchor_rel_dirs_linux": ("lib64", "lib"),
        "anchor_rel_dirs_windows": ("bin/x64", "bin/arm64", "bin"),
    }
    return Descriptor(library, **fields | _POLICY[library])


def _record(major, system):
    binaries = []
    for build in _RECORDED:
        if build.major == major:
            wheel = f"nvidia_{build.library}_cu{major}-1-py3-none-any.whl"
            binaries.append(binary(build.name(system), build.wheel_folder(system), wheel))
    return record(f"{major}.0.0", *binaries, platform=f"{system}-x86_64")


CATALOG = Catalog(tuple(map(_descriptor, _POLICY)))
_RECORDS = [_record(major, system) for major in (12, 13) for system in ("linux", "windows")]
EVIDENCE = Evidence(_RECORDS)


def _source(key, build):
    uses = "".join(
        f"int in_{link}(void); int uses_{link}(void) {{ return in_{link}(); }}\n"
        for link in build.links
    )
    return f"""
#include <stdio.h>
#include <stdlib.h>
int major(void) {{ return {build.major}; }}
int in_{key}(void) {{ return 1; }}
{uses}{build.code}
__attribute__((constructor)) static void note(void) {{
    FILE *log = getenv("MADE_UP_LOG") ? fopen(getenv("MADE_UP_LOG"), "a") : 0;
    if (log) {{ fputs("{key}\\n", log); fclose(log); }}
}}
"""


def built(system=SYSTEM):
    """The folder that has each build in a folder of its own. Compiled once, with gcc or with MinGW's."""
    compiler = "gcc" if system == SYSTEM else "x86_64-w64-mingw32-gcc"

    def compile_all(folder):
        for key, build in BUILDS.items():
            (folder / key).mkdir()
            command = [
                compiler,
                "-shared",
                "-s",
                "-o",
                folder / key / build.name(system),
                "-xc",
                "-",
                "-xnone",
            ]
            command += [folder / link / BUILDS[link].name(system) for link in build.links]
            if system == "linux":
                command += ["-fPIC", "-ldl", f"-Wl,-soname,{build.name(system)}"]
            subprocess.run(command, input=_source(key, build), text=True, check=True)

    recipe = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    return downloads.cached(f"made-up/{system}-{recipe}", compile_all)
