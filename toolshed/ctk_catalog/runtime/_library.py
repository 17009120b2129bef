"""What the loader knows about the libraries of one operating system."""

from __future__ import annotations

# CUDA majors, newest first. Several mean that it could be any of them; none, that nothing is known.
Majors = tuple[int, ...]


class Library:
    """A catalog entry, with the CUDA majors that the evidence shows for its names and folders."""

    def __init__(
        self,
        name: str,
        packaged_with: str,
        *,
        names: dict[str, Majors] | None = None,
        wheel_folders: dict[str, Majors] | None = None,
        projects: dict[int, str] | None = None,
        anchors: tuple[str, ...] = (),
        dependencies: tuple[str, ...] = (),
        root_env_vars: tuple[str, ...] = (),
        companions: tuple[str, ...] = (),
        canaries: tuple[str, ...] = (),
        system_folders: tuple[str, ...] = (),
        toolkit_programs: tuple[str, ...] = (),
        toolkit_roots: tuple[str, ...] = (),
        version_function: str = "",
        add_dll_directory: bool = False,
        deepbind: bool = False,
    ) -> None:
        self.name = name
        self.in_toolkit = packaged_with == "ctk"
        self.in_driver = packaged_with == "driver"
        # Its SONAMEs or DLL names, newest first. There are none if this system lacks the library.
        self.names = names or {}
        self.wheel_folders = wheel_folders or {}  # below site-packages
        self.projects = projects or {}  # what to give pip, by CUDA major
        self.anchors = anchors  # its folders below a toolkit's root
        self.dependencies = dependencies
        self.root_env_vars = root_env_vars
        self.companions = companions  # patterns for files beside it that it opens later
        self.canaries = canaries  # libraries whose place gives away its toolkit
        self.system_folders = system_folders  # where some systems keep it, off the linker's path
        self.toolkit_programs = toolkit_programs  # whose place on PATH gives away a toolkit
        self.toolkit_roots = toolkit_roots  # where toolkits are installed by default
        self.version_function = version_function  # tells the newest CUDA that the driver runs
        self.add_dll_directory = add_dll_directory
        self.deepbind = deepbind

    def name_tells_major(self, name: str) -> bool:
        """Tell whether the name settles the CUDA major, so that the file need not be examined.

        That is so if it ends in the number of the one major that ships it. A driver has no major.
        """
        majors = self.names[name]
        if len(majors) == 1:
            return name.endswith((f".so.{majors[0]}", f"_{majors[0]}.dll"))
        return self.in_driver


class Catalog:
    """All the libraries, by their own names and by the names of their files."""

    def __init__(self, *libraries: Library) -> None:
        self.libraries: dict[str, Library] = {}
        self.available: list[Library] = []  # on this system
        self.owners: dict[str, Library] = {}  # by SONAME or DLL name
        self._spellings: dict[str, str] = {}
        majors: set[int] = set()
        for library in libraries:
            self.libraries[library.name] = library
            if library.names:
                self.available.append(library)
            for name, shipped_by in library.names.items():
                self.owners[name] = library
                self._spellings[name.lower()] = name
                majors.update(shipped_by)
        self.majors: Majors = tuple(sorted(majors, reverse=True))

    def known_name(self, file_name: str) -> str | None:
        """Return the catalog's spelling of a name, since an import table spells it as it likes."""
        return self._spellings.get(file_name.lower())
