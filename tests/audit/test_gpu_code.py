"""The machine code and PTX in libraries that the real nvcc built, and the GPUs that they cover."""

import json
import re
import struct
import subprocess

import pefile
import pytest

from ctk_catalog.extract import limits
from support.audits import Audited, built_wheel, compiled, importer, mingw
from support.binaries import put
from support.gpu_code import CONTAINER, ENTRY, by_cuobjdump, first_container, kernel_library, nvcc
from support.installers import program
from support.workspaces import run


def with_section(data, tmp_path):
    """A library whose .nv_fatbin holds those bytes."""
    section, library = put(tmp_path / "section", data), put(tmp_path / "library", importer({}))
    command = [program("objcopy"), f"--add-section=.nv_fatbin={section}", library]
    subprocess.run(command, check=True)
    return library.read_bytes()


def changed(library, offset, layout, value):
    data = bytearray(library)
    struct.pack_into(layout, data, data.index(CONTAINER) + offset, value)
    return bytes(data)


def test_targets_are_spelled_as_in_the_evidence_and_agree_with_cuobjdump(audit):
    found = audit(kernel_library("sm_100f sm_90a sm_75 sm_120 compute_90a compute_80")).only
    assert (found["cubin"], found["ptx"]) == (["75", "90a", "100f", "120"], ["80", "90a"])
    assert by_cuobjdump("ext.so") == {"cubin": set(found["cubin"]), "ptx": set(found["ptx"])}
    assert (found["links"], found["lowest_release"]) == (["libcudart.so.13"], "13.0.0")


def test_table_has_the_rows_of_arch_check(tmp_path):
    path = put(tmp_path / "ext.so", kernel_library("sm_80 compute_90"))
    lines = [line.strip() for line in run("audit", path).stdout.splitlines()]
    table = run("arch", "check", "--release", "13.0.0", "80-real;90-virtual").stdout
    rows = table.partition("\n\n")[0].splitlines()[1:]
    assert len(rows) > 5
    assert set(rows) <= set(lines)
    assert "JIT needs a driver as new as the toolkit that built it." in lines


def test_gpu_with_nothing_to_run_fails_and_only_if_it_was_named(audit):
    data = kernel_library("sm_80 compute_90")
    assert audit(data).problems == []
    assert audit(data, "--gpu", "8.6", "--gpu", "sm_120").problems == []
    assert audit(data, "--gpu", "7.5,8.9").problem == "ext.so: 7.5 has nothing to run."


def test_tegra_rule_is_that_of_the_oldest_fitting_toolkit_unless_a_release_is_named(audit):
    data = kernel_library("sm_80")
    assert audit(data, "--gpu", "8.7").problems
    assert not audit(data, "--gpu", "8.7", "--release", "13.2").problems


def test_gpu_that_only_some_translation_units_cover_is_told_and_no_failure(audit):
    result = audit(kernel_library("sm_80 sm_90", "sm_80", "sm_80"), "--gpu", "8.6", "--gpu", "9.0")
    assert result.problems == []
    assert "ext.so: Only some of its 3 translation units cover 9.0 (1)." in result.notes
    assert "Only some" not in audit(kernel_library("sm_80 compute_90")).notes


def test_binary_with_no_gpu_code_is_not_a_failure(audit):
    result = audit(importer({"libcudart.so.12": []}), "--gpu", "8.6")
    assert (result.only["cubin"], result.only["ptx"], result.problems) == ([], [], [])


def test_input_of_device_linking_does_not_count(audit):
    data = kernel_library("sm_80 compute_90", flags=("-rdc=true",))
    assert b"__nv_relfatbin" in data and CONTAINER in data
    found = audit(data).only
    assert (found["cubin"], found["ptx"]) == ([], [])


def test_object_file_shows_its_gpu_code(tmp_path):
    source = put(tmp_path / "k.cu", b"__attribute__((global)) void kernel() {}")
    subprocess.run([nvcc(), "-c", "-gencode=arch=compute_89,code=sm_89", source], check=True)
    assert Audited("k.o").only["cubin"] == ["89"]


def test_object_file_with_more_sections_than_its_header_can_count(audit, tmp_path):
    fatbin = put(tmp_path / "fatbin", first_container(kernel_library("sm_80")))
    source = rf"""__asm__(".macro one; .section .s\\@; .endm; .rept 66000; one; .endr\n"
        ".section .nv_fatbin; .incbin \"{fatbin}\"; .text");"""
    assert audit(compiled(source, "-c")).only["cubin"] == ["80"]


def test_dlls_section_ends_at_its_own_size_and_not_at_the_files_alignment(audit, tmp_path):
    container = first_container(kernel_library("sm_80"))
    fatbin = put(tmp_path / "fatbin", container + b"leftover")
    source = rf'__asm__(".section .nv_fatb,\"dr\"; .incbin \"{fatbin}\"; .text");'
    dll = pefile.PE(data=mingw(source, "-shared"))
    (section,) = [each for each in dll.sections if each.Name == b".nv_fatb"]
    section.Misc_VirtualSize = len(container)
    assert audit(bytes(dll.write())).only["cubin"] == ["80"]


def test_table_goes_by_the_oldest_toolkit_with_the_targets_and_shows_newer_gpus_too(tmp_path):
    library = kernel_library("sm_100f sm_90a sm_75 sm_120 compute_90a compute_80")
    path = put(tmp_path / "ext.so", with_section(first_container(library), tmp_path))
    text = run("audit", path).stdout
    assert "By the rules of CUDA 12.9.0" in text
    assert re.search(r"\n  5\.0 .* nothing to run\n", text)
    assert re.search(r"\n  10\.7 .* compatible code \(sm_100f\)\n", text)


def test_padding_between_containers_is_passed(audit, tmp_path):
    first, second = (
        first_container(kernel_library(each)) for each in ("sm_80", "sm_80 compute_90")
    )
    data = with_section(bytes(8) + first + bytes(5000) + second + bytes(3), tmp_path)
    assert audit(data).only["ptx"] == ["90"]


def test_lto_ir_is_named_and_runs_on_nothing(audit, tmp_path):
    source = put(tmp_path / "k.cu", b"__attribute__((global)) void kernel() {}")
    codes = ["-gencode=arch=compute_90,code=lto_90", "-gencode=arch=compute_80,code=sm_80"]
    subprocess.run([nvcc(), "-fatbin", "-rdc=true", *codes, source], check=True)
    result = audit(with_section((tmp_path / "k.fatbin").read_bytes(), tmp_path), "--gpu", "9.0")
    assert (result.only["cubin"], result.only["ptx"]) == (["80"], [])
    assert "9.0 has nothing to run" in result.problem
    assert "Not counted   LTO IR" in run("audit", "ext.so").stdout


def test_gpu_is_not_failed_where_tile_ir_may_serve_it(audit):
    data = changed(kernel_library("sm_80 sm_90", "sm_80", "sm_80"), ENTRY, "<H", 128)
    result = audit(data, "--gpu", "12.0")
    assert result.problems == []
    assert "Which GPUs its Tile IR runs on is not known." in result.notes


def test_gpu_code_is_unknown_without_section_headers(audit):
    data = bytearray(kernel_library("sm_80"))
    struct.pack_into("<Q", data, 0x28, 0)
    struct.pack_into("<HH", data, 0x3C, 0, 0)
    result = audit(data, "--gpu", "7.5")
    assert (result.only["cubin"], result.only["ptx"], result.problems) == (None, None, [])
    assert result.only["lowest_release"] == "13.0.0"
    assert "its section headers were stripped" in result.notes


@pytest.mark.parametrize("packed", [False, True], ids=["file", "wheel"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ((0, "<I", 0x12345678), "is damaged: it begins with 0x12345678"),
        ((4, "<H", 2), "has an unknown version, 2"),
        ((6, "<H", 0), "is damaged: its sizes do not fit the section"),
        ((8, "<Q", 2**40), "is damaged: its sizes do not fit the section"),
        ((8, "<Q", 20), "is damaged: it is cut short"),
        ((ENTRY, "<H", 77), "has an unknown kind, 77"),
        ((ENTRY + 4, "<I", 0), "is damaged: its sizes do not fit its container"),
        ((ENTRY + 8, "<Q", 2**63), "is damaged: its sizes do not fit its container"),
        ((ENTRY + 28, "<I", 0), "has an unknown architecture, 0"),
        ((ENTRY + 40, "<Q", 0x300000), "has an unknown set of flags, 0x300000"),
    ],
)
def test_damaged_or_unknown_header_is_named_and_refused(tmp_path, change, cause, packed):
    data = changed(kernel_library("sm_80"), *change)
    path = built_wheel(tmp_path, {"ext.so": data}) if packed else put(tmp_path / "ext.so", data)
    result = run("audit", path, "--json", code=2)
    assert "ext.so" in result.stderr and "the fatbin header at byte" in result.stderr
    assert cause in result.stderr
    assert result.stdout == ""


def test_container_that_outgrows_its_section_is_damaged_in_a_wheel_too(tmp_path):
    data = bytearray(kernel_library("sm_80"))
    start, size = data.index(CONTAINER), len(first_container(data))
    header = data.rindex(struct.pack("<QQ", start, size))
    struct.pack_into("<QQ", data, header, start, size - 8)
    wheel = built_wheel(tmp_path, {"ext.so": bytes(data)})
    assert "do not fit the section" in run("audit", wheel, code=2).stderr


def test_headers_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ENTRIES", 1000)
    path = put(tmp_path / "ext.so", with_section((CONTAINER + bytes(8)) * 1001, tmp_path))
    assert "more than 1,000 fatbin headers" in run("audit", path, code=2).stderr


def test_json_stays_alone_on_stdout(tmp_path):
    path = put(tmp_path / "ext.so", kernel_library("sm_80 compute_90"))
    result = run("audit", path, "--json", "--release", "13.0")
    assert list(json.loads(result.stdout)) == ["binaries", "problems"]
    assert "13.0 was taken for 13.0.3." in result.stderr
