"""Systems whose own loader answers otherwise than the usual one, and roots of unusual shape."""

import subprocess

import pytest

from loader.machine import WINDOWS, linux_only, windows_only

# It stands in front of glibc, and words the failures of dlopen as FORMAT does.
REWORDING = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static char asked[4096], text[8192];
void *dlopen(const char *name, int mode) {
    snprintf(asked, sizeof asked, "%s", name ? name : "");
    /* The dlinfo below is to stand in for that of libdl too. */
    if (MUSL && !strcmp(asked, "libdl.so.2")) { name = getenv("LD_PRELOAD"); }
    return ((void *(*)(const char *, int)) dlsym(RTLD_NEXT, "dlopen"))(name, mode);
}
char *dlerror(void) {
    static char *(*real)(void);
    if (!real) { real = dlsym(RTLD_NEXT, "dlerror"); }
    snprintf(text, sizeof text, FORMAT, asked);
    return real() || MUSL ? text : 0;
}
#if MUSL
int dlinfo(void *handle, int request, void *answer) {
    int (*real)(void *, int, void *) = dlsym(RTLD_NEXT, "dlinfo");
    return request == RTLD_DI_LINKMAP ? real(handle, request, answer) : -1;
}
#endif
"""


def reword_dlopen(machine, wording, is_musl):
    machine.env["LD_PRELOAD"] = library = machine.root.parent / "rewording.so"
    options = ["-D_GNU_SOURCE", f'-DFORMAT="{wording}"', f"-DMUSL={int(is_musl)}"]
    command = ["gcc", "-shared", "-fPIC", *options, "-o", library, "-xc", "-", "-ldl"]
    subprocess.run(command, input=REWORDING, text=True, check=True)


@linux_only
def test_musl_tells_a_missing_library_from_one_on_its_path(machine):
    reword_dlopen(machine, "Library %s is not already loaded", is_musl=True)
    path = machine.system("xrt12")
    assert [machine.attempt(name).kind for name in ("xblas", "xdrv")] == ["not-found", "no-driver"]
    assert machine.load("xrt").path == path


@linux_only
def test_errors_in_an_encoding_other_than_utf_8_stop_no_load(machine):
    reword_dlopen(machine, r"%s: \xce\xde\xb7\xa8", is_musl=False)  # "cannot", in GBK
    path = machine.wheels("xrt13", "xjpeg13")
    assert machine.load("xrt").path == path
    assert machine.attempt("xjpeg").kind == "not-loadable"


@windows_only
def test_system_decides_whether_a_driver_of_another_processor_loads(machine):
    """Wine loads no ARM64X file, so here it is the interpreter that seems to be of the other."""
    path = machine.driver(13000)
    before = "import ctk_loader._headers as headers; headers.MACHINE = 0xAA64"
    assert machine.load("xdrv", before=before).path == path


@windows_only
@pytest.mark.parametrize("stand_in", ["lambda *arguments: -1", "None"])
def test_driver_is_found_in_the_system_folder_without_ldrgetdllpath(machine, stand_in):
    machine.change_policy("xdrv", windows_dlls=("normaliz.dll",))  # which every Windows has
    before = f"import ctk_loader._windows as windows; windows._ntdll.LdrGetDllPath = {stand_in}"
    assert machine.load("xdrv", before=before).path.parent.name.lower() == "system32"


def test_component_of_an_installer_is_told_by_its_shape(machine):
    machine.env["CTK_LOADER_ROOT"] = machine.root / "installer"
    component = "xccl/xccl" if WINDOWS else "builds/xccl/targets/x86_64-linux"
    path = machine.toolkit_artifact("header:xccl", f"installer/{component}")
    assert machine.seek("header:xccl").path == path


@pytest.mark.parametrize("sign", ["package-1.dist-info", "include"])
def test_folder_in_site_packages_or_a_toolkit_is_no_component(machine, sign):
    machine.env["CTK_LOADER_ROOT"] = machine.root / "site"
    machine.toolkit_artifact("header:xccl", "site/torch/inner" if WINDOWS else "site/torch")
    (machine.root / "site" / sign).mkdir()
    assert machine.seek("header:xccl").path is None


@pytest.mark.parametrize("folder", ["sdk/cuda/12.4", "sdk"])
def test_root_in_the_hpc_sdk_includes_its_math_libraries(machine, folder):
    machine.toolkit("sdk/cuda/12.4", "xrt12")
    path = machine.toolkit("sdk/math_libs/12.4", "xblas12")
    machine.env["CTK_LOADER_ROOT"] = machine.root / folder
    loaded = machine.load("xblas", before="load('xrt')")
    assert (loaded.path, loaded.found_via) == (path, "CTK_LOADER_ROOT")
