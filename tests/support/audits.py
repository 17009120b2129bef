"""Binaries that import from the toolkit, built with real linkers; and `audit` run on them."""

import json
import os
import struct
import subprocess
import tempfile
import zipfile
from functools import cache, partial
from pathlib import Path

from .binaries import put
from .downloads import remembered
from .installers import program
from .workspaces import run

CC = os.environ.get("CC", "cc")
# A symbol of every CUDA 12, and one that came with 12.8.0.
OLD, NEW = "cudaMalloc", "cudaStreamGetDevice"


def compiled(source, *flags, compiler=CC):
    """What a C compiler makes of the source. It is kept, unless it names a temporary file."""
    inputs = [(each.name, each.read_bytes()) if isinstance(each, Path) else each for each in flags]
    if any(tempfile.gettempdir() in each for each in (source, *inputs) if isinstance(each, str)):
        return _compile(source, flags, compiler)
    return remembered((compiler, source, inputs), lambda: _compile(source, flags, compiler))


def _compile(source, flags, compiler):
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "output.bin")
        command = [compiler, "-fPIC", "-xc", "-", "-xnone", *flags, "-o", output]
        subprocess.run(command, input=source.encode(), check=True)
        return output.read_bytes()


def calling(symbols, weak=()):
    """C source that calls those functions."""
    lines = [f"int {name}(void);" for name in symbols]
    lines += [f"__attribute__((weak)) int {name}(void);" for name in weak]
    calls = "".join(f"{name}();" for name in (*symbols, *weak))
    return "\n".join([*lines, f"int main(void) {{ {calls} return 0; }}"])


@cache
def library(soname, *symbols, tagged=True):
    """A library that exports those functions, with its SONAME for a version tag as NVIDIA's has."""
    source = "".join(f"int {name}(void) {{ return 0; }}\n" for name in symbols)
    flags = ["-Wl,--default-symver"] if tagged else []
    return compiled(source, "-shared", f"-Wl,-soname,{soname}", *flags)


def importer(imports, *flags, weak=(), tagged=True):
    """An ELF file that takes each list of symbols from the library with that SONAME."""
    symbols = []
    with tempfile.TemporaryDirectory() as scratch:
        links = []
        for soname, own in imports.items():
            links.append(put(Path(scratch, soname), library(soname, *own, *weak, tagged=tagged)))
            symbols += own
        source = calling(symbols, weak)
        return compiled(source, *(flags or ["-shared"]), "-Wl,--no-as-needed", *links)


def on_arm(elf):
    """No test needs a cross compiler for this: only the header's machine tells the platform."""
    return elf[:18] + struct.pack("<H", 183) + elf[20:]


def mingw(source, *flags):
    return compiled(source, *flags, compiler=program("x86_64-w64-mingw32-gcc"))


def dll_importer(imports, *flags):
    """The same for Windows. A symbol like `name @7 NONAME` is imported by its ordinal."""
    symbols = []
    with tempfile.TemporaryDirectory() as scratch:
        links = []
        for name, own in imports.items():
            text = "\n".join([f'LIBRARY "{name}"', "EXPORTS", *own, ""])
            archive = remembered(text, partial(_import_library, name, text))
            links.append(put(Path(scratch, f"{name}.a"), archive))
            symbols += [each.split()[0] for each in own]
        return mingw(calling(symbols), *(flags or ["-shared"]), *links)


def _import_library(name, definition):
    dlltool = program("x86_64-w64-mingw32-dlltool")
    with tempfile.TemporaryDirectory() as scratch:
        put(Path(scratch, "exports.def"), definition.encode())
        subprocess.run([dlltool, "-d", "exports.def", "-l", f"{name}.a"], check=True, cwd=scratch)
        return Path(scratch, f"{name}.a").read_bytes()


def embedding(sections, build=compiled, flags=("-shared",), links=None):
    """A binary whose sections, like .nv_fatbin or .rodata, hold those bytes."""
    with tempfile.TemporaryDirectory() as scratch:
        source, libraries = "", []
        for index, (name, data) in enumerate(sections.items()):
            path = put(Path(scratch, str(index)), data)
            attributes = (
                "dr" if build is mingw else "aw" if "data" in name and "ro" not in name else "a"
            )
            source += rf'__asm__(".section {name},\"{attributes}\"; .balign 8\n"'
            source += rf'".incbin \"{path}\"; .text");'
        for soname, symbols in (links or {}).items():
            libraries.append(put(Path(scratch, soname), library(soname, *symbols)))
        source += calling([each for symbols in (links or {}).values() for each in symbols])
        return build(source, *flags, *(["-Wl,--no-as-needed", *libraries] if links else []))


def holding(*strings, build=compiled):
    """A library with those strings, as one that opens libraries at run time has."""
    arrays = [f'const char name{index}[] = "{each}";' for index, each in enumerate(strings)]
    return build("\n".join(arrays), "-shared")


def built_wheel(folder, files, *requirements, tag="py3-none-any", headers=(), name="demo"):
    lines = ["Metadata-Version: 2.4", f"Name: {name}", "Version: 1.0", *headers]
    lines += [f"Requires-Dist: {each}" for each in requirements]
    info = f"{name}-1.0.dist-info"
    files = files | {f"{info}/METADATA": "\n".join([*lines, ""]), f"{info}/WHEEL": f"Tag: {tag}\n"}
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in files)
    path = folder / f"{name}-1.0-{tag}.whl"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in files.items():
            archive.writestr(member, data)
    return path


class Audited:
    """What `audit --json` says. Its exit code must agree with its problems."""

    def __init__(self, *arguments):
        result = run("audit", "--json", *arguments, code=None)
        assert result.exit_code in (0, 1), result.output
        self.json = json.loads(result.stdout)
        self.problems = self.json["problems"]
        self.binaries = {each["file"]: each for each in self.json["binaries"]}
        self.notes = result.stderr
        self.answer = self.json["answer"]
        assert result.exit_code == bool(self.problems)

    @property
    def only(self):
        (binary,) = self.json["binaries"]
        return binary

    @property
    def package(self):
        (package,) = self.json["packages"]
        return package

    @property
    def doubt(self):
        assert self.answer == "cannot tell", self.json
        (doubt,) = self.package["not_judged"]
        return doubt

    @property
    def problem(self):
        (problem,) = self.problems
        return problem
