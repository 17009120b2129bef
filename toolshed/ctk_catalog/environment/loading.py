"""Load each package as its import would, and sort what goes wrong by how much it matters."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..audit.distribution import BinaryFile
from ..audit.variants import Variants
from ..model import names
from ..model.platform import System
from . import preloads
from .builds import KnownBuilds
from .failures import Checker, Failure, MissingLibrary, WrongCopy
from .inventory import Inventory, is_extension_module, name_of
from .linker import LoadedFile, Process, Via
from .packages import InstalledPackage
from .search_paths import SearchPaths, system_files

log = logging.getLogger(__name__)

_WHEELS = ("nvidia-", "nvidia_", "cuda-toolkit", "cuda_toolkit", "cuda-version", "cuda-cudart")
_NAMED_FOR_CUDA = re.compile(r"-(gpu|cuda|cu[0-9])")

FailuresByRoot = dict[LoadedFile, list[Failure]]


@dataclass
class Loading:
    """What came of loading every package."""

    processes: dict[InstalledPackage, Process] = field(default_factory=dict)
    fatal: list[Failure] = field(default_factory=list)
    # Libraries without which a package imports, and none of its GPU code can run.
    disabling: list[Failure] = field(default_factory=list)
    optional: list[Failure] = field(default_factory=list)  # those that only plug-ins miss
    unreachable: list[WrongCopy] = field(default_factory=list)  # installed, and on no path
    in_use: list[LoadedFile] = field(default_factory=list)  # all but the plug-ins and variants


def load_everything(inventory: Inventory, builds: KnownBuilds, paths: SearchPaths) -> Loading:
    """Load the packages that use CUDA, and then those of NVIDIA's that none of them loads."""
    importer = _Importer(inventory, builds, paths)
    for package in inventory.binaries:
        if package not in inventory.library_packages and importer.uses_cuda(package):
            importer.process_of(package)
    importer.load_unused_libraries()
    return importer.result()


class _Importer:
    def __init__(self, inventory: Inventory, builds: KnownBuilds, paths: SearchPaths) -> None:
        self._inventory = inventory
        self._builds = builds
        self._paths = paths
        self._checker = Checker(inventory, builds)
        self._loading = Loading()
        self._preloaded: dict[InstalledPackage, list[Failure]] = {}
        self._roots: dict[InstalledPackage, FailuresByRoot] = {}

    def uses_cuda(self, package: InstalledPackage) -> bool:
        binaries = self._inventory.binaries.get(package, ())
        return any(map(self._inventory.uses_cuda, binaries)) or self._names_nvidias_wheels(package)

    def process_of(self, package: InstalledPackage) -> Process:
        """Return the process that has imported a package, after the frameworks that it uses."""
        if package in self._loading.processes:
            return self._loading.processes[package]
        log.info("Loading the binaries of %s", package)
        process = Process(package, self._inventory, self._paths)
        self._loading.processes[package] = process
        self._import_frameworks(process)
        self._preload(process)
        self._load_roots(process, self._roots_of(package))
        return process

    def load_unused_libraries(self) -> None:
        """Load NVIDIA's packages that nothing links, since programs open them at run time."""
        inventory = self._inventory
        loaded: dict[str, LoadedFile] = {}
        for process in self._loading.processes.values():
            loaded = process.loaded | loaded
        for package in inventory.library_packages:
            paths = inventory.binaries.get(package, [])
            paths = [path for path in paths if inventory.library(name_of(path))]
            users = [each for each in self._loading.processes.values() if _uses(each, paths)]
            if not users:
                process = Process(package, inventory, self._paths)
                process.loaded = loaded | process.loaded
                process.preloads_every_library = self._is_always_preloaded(package)
                self._load_roots(process, [path for path in paths if not os.path.islink(path)])

    def result(self) -> Loading:
        loading = self._loading
        replaceable = self._with_a_working_variant()
        for package, roots in self._roots.items():
            loading.fatal += self._preloaded.get(package, [])
            self._sort_opened_libraries(package)
            for root, failures in roots.items():
                if failures and root in replaceable and not self._is_loaded_on_import(root):
                    log.info("%s would not load, but another variant of it would", root.path)
                else:
                    self._sort(root, failures, package)
        loading.fatal = _distinct(loading.fatal, [])
        loading.disabling = _distinct(loading.disabling, loading.fatal)
        loading.optional = _distinct(loading.optional, loading.fatal + loading.disabling)
        loading.in_use = list(dict.fromkeys(loading.in_use))
        loading.unreachable = list(self._unreachable())
        return loading

    # The order in which a package's files are loaded

    def _import_frameworks(self, process: Process) -> None:
        """Start from what the packages that it links or requires have loaded."""
        inventory = self._inventory
        linked = self._linked_packages(process.package)
        for package in dict.fromkeys([*linked, *inventory.requirements.direct(process.package)]):
            if package in inventory.library_packages or not self.uses_cuda(package):
                continue
            framework = self.process_of(package)
            for name, file in list(framework.loaded.items()):
                # Whether a package that is only required is imported first is not known.
                if package in linked or inventory.owner(file.path) in inventory.library_packages:
                    process.loaded.setdefault(name, file)
            process.preloads_every_library |= framework.preloads_every_library

    def _linked_packages(self, package: InstalledPackage) -> list[InstalledPackage]:
        """Return the other packages whose binaries it links, as an extension links libtorch.so."""
        inventory = self._inventory
        found = []
        for name in inventory.linked_by(package):
            owners = [inventory.owner(path) for path in inventory.copies(name)]
            if not owners or package in owners or inventory.is_nvidias_name(name):
                continue
            if not any(map(os.path.isfile, system_files(name, inventory.platform))):
                found.append(owners[0])
        return list(dict.fromkeys(filter(None, found)))

    def _preload(self, process: Process) -> None:
        is_windows = self._inventory.platform.system is System.WINDOWS
        found = preloads.of(process.package, is_windows)
        process.preloads_every_library |= found.is_every_library
        process.preloaded_stems = found.stems
        files = []
        for stem in found.stems:
            path = self._meant_by(stem, process)
            if path and name_of(path) not in process.loaded:
                log.debug("%s preloads %s", process.package, path)
                files.append(process.load(path))
        failures = []
        for file in files:
            self._loading.in_use += file.closure()
            failures += self._checker.failures(file, process)
        self._preloaded[process.package] = failures

    def _meant_by(self, stem: str, process: Process) -> str | None:
        """Return the installed file of NVIDIA's that a package means by a stem."""
        inventory = self._inventory
        package = process.package
        required = inventory.requirements.required_by(package)
        named = {each.name for each in package.requirements} | required
        own_majors = self._builds.majors_linked_by(package)
        found = []
        for owner in inventory.library_packages:
            for path in inventory.binaries.get(owner, ()):
                major = self._builds.major_of(name_of(path))
                is_of_its_major = not (major and own_majors) or major in own_majors
                if names.stem(name_of(path)) == stem and is_of_its_major and not owner.is_conda:
                    found.append((owner.name in named, path))
        return max(found)[1] if found else None

    def _roots_of(self, package: InstalledPackage) -> list[str]:
        """Return the binaries that no other of the package links, but for its private copies."""
        inventory = self._inventory
        paths = inventory.binaries.get(package, [])
        linked = set(map(names.canonical, inventory.linked_by(package)))
        roots = []
        for path in paths:
            contents = inventory.contents(path)
            is_linked = contents and {name_of(path), contents.soname} & linked
            if is_extension_module(path) or not (
                is_linked or inventory.is_nvidias_name(name_of(path))
            ):
                roots.append(path)
        return sorted(roots, key=lambda path: (not is_extension_module(path), path.count(os.sep)))

    def _load_roots(self, process: Process, paths: list[str]) -> None:
        roots = [process.load(path) for path in paths]
        self._roots[process.package] = {
            root: self._checker.failures(root, process) for root in roots
        }

    def _is_always_preloaded(self, package: InstalledPackage) -> bool:
        """Tell whether the environment's users of CUDA all take every library from its wheel."""
        processes = self._loading.processes.values()
        users = [each for each in processes if self._names_nvidias_wheels(each.package)]
        return bool(users) and all(each.finds_every_library for each in users)

    # How much a failure matters

    def _sort(self, root: LoadedFile, failures: list[Failure], package: InstalledPackage) -> None:
        loading = self._loading
        missing = [each for each in failures if isinstance(each, MissingLibrary)]
        if not missing or self._is_essential(root, missing, package):
            loading.fatal += failures
            loading.in_use += root.closure()
        elif self._has_working_gpu_code(package) or not self._misses_the_toolkit(missing):
            loading.optional += missing
        else:
            loading.disabling += missing

    def _is_essential(
        self, root: LoadedFile, missing: list[MissingLibrary], package: InstalledPackage
    ) -> bool:
        """Tell whether a binary that misses libraries is more than a plug-in."""
        required = self._inventory.requirements.required_by(package)
        if any(required & self._builds.projects_with(each.name) for each in missing):
            return True
        if self._is_loaded_on_import(root) or all(self._roots[package].values()):
            return True
        is_for_cuda = self._names_nvidias_wheels(package) or _NAMED_FOR_CUDA.search(package.name)
        is_module = is_extension_module(root.path)
        if self._misses_the_toolkit(missing) and self._is_for_another_major(package):
            return is_module or bool(is_for_cuda)
        if not is_module or self._offers_nvidias_wheels(package):
            return False
        return self._misses_the_toolkit(missing) or not self._has_working_gpu_code(package)

    def _misses_the_toolkit(self, missing: list[MissingLibrary]) -> bool:
        return any(self._builds.is_of_the_toolkit(each.name) for each in missing)

    def _is_loaded_on_import(self, root: LoadedFile) -> bool:
        return preloads.is_loaded_on_import(root.path, self._inventory.environment.sites)

    def _has_working_gpu_code(self, package: InstalledPackage) -> bool:
        if package in self._inventory.library_packages:
            return True
        roots = self._roots[package]
        return any(self._links_nvidias(root) for root in roots if not roots[root])

    def _links_nvidias(self, root: LoadedFile) -> bool:
        linked = [name for each in root.closure() for name in each.links]
        return any(map(self._inventory.is_nvidias_name, linked))

    def _is_for_another_major(self, package: InstalledPackage) -> bool:
        own, installed = self._builds.majors_linked_by(package), self._builds.installed_majors
        return bool(own and installed) and own.isdisjoint(installed)

    def _names_nvidias_wheels(self, package: InstalledPackage) -> bool:
        return any(line.lower().startswith(_WHEELS) for line in package.requirement_lines)

    def _offers_nvidias_wheels(self, package: InstalledPackage) -> bool:
        """Tell whether a package leaves its libraries to an extra, and so imports without them."""
        lines = package.requirement_lines
        return any(line.lower().startswith(_WHEELS) and "extra" in line for line in lines)

    def _with_a_working_variant(self) -> set[LoadedFile]:
        """Return the binaries for which one for another CUDA version loads, in any package."""
        roots, majors, working = {}, {}, set()
        for failures_by_root in self._roots.values():
            for root, failures in failures_by_root.items():
                contents = self._inventory.contents(root.path)
                if contents and self._links_nvidias(root):
                    binary = BinaryFile(root.path, self._inventory.shown(root.path), contents)
                    roots[binary] = root
                    majors[binary] = self._builds.major_range(contents.needed)
                    if not failures:
                        working.add(binary)
        variants = Variants(majors)
        return {roots[each] for each in roots if working.intersection(variants.others(each))}

    def _sort_opened_libraries(self, package: InstalledPackage) -> None:
        """Note what a package that links no toolkit opens in vain, as CTranslate2 may cuBLAS.

        A name in a binary's strings may never be used, so this is never fatal.
        """
        process = self._loading.processes.get(package)
        if process is None or self._builds.majors_linked_by(package):
            return
        opened = []
        for root in self._roots[package]:
            for binary in root.closure():
                contents = self._inventory.contents(binary.path)
                if contents and self._inventory.owner(binary.path) is package:
                    opened += [(binary, name) for name in contents.held_names]
        majors = {name: self._builds.major_of(name) for _, name in opened}
        named = set(filter(None, majors.values()))
        installed = self._builds.installed_majors
        is_for_another_major = bool(installed) and installed.isdisjoint(named)
        failures = self._loading.disabling if is_for_another_major else self._loading.optional
        major = max(named & installed or named, default=0)
        for binary, name in opened:
            if majors[name] == major and not process.open_by_name(name, binary):
                failures.append(MissingLibrary(binary, name))

    def _is_out_of_reach(self, copy: LoadedFile) -> bool:
        if copy.entry and copy.entry.variable == "PATH":  # which Python leaves out, unless told
            process = self._loading.processes.get(copy.package)
            return process is not None and not process.finds_every_library
        return copy.via is Via.ASSUMED and self._inventory.owner(copy.path) is not copy.package

    def _unreachable(self) -> Iterator[WrongCopy]:
        inventory = self._inventory
        for binary in self._loading.in_use:
            if inventory.is_nvidias_name(name_of(binary.path)):
                continue
            for name, copy in binary.links.items():
                if copy and inventory.is_nvidias_name(name) and self._is_out_of_reach(copy):
                    yield WrongCopy(binary, name, copy)


def _uses(process: Process, paths: list[str]) -> bool:
    return any(name_of(path) in process.loaded for path in paths)


def _distinct(failures: list[Failure], known: list[Failure]) -> list[Failure]:
    """Return each failure once, and none that is known."""
    by_key = {}
    for failure in failures:
        by_key.setdefault(failure.key, failure)
    for failure in known:
        by_key.pop(failure.key, None)
    return list(by_key.values())
