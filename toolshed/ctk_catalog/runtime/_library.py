"""What the loader knows about the libraries of one operating system."""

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
        add_dll_directory: bool = False,
        deepbind: bool = False,
    ) -> None:
        self.name = name
        self.in_toolkit = packaged_with == "ctk"
        self.in_driver = packaged_with == "driver"
        self.names = (
            names or {}
        )  # SONAMEs or DLL names, newest first; none if this system lacks the library
        self.wheel_folders = wheel_folders or {}
        self.projects = projects or {}  # what to give pip, by CUDA major
        self.anchors = anchors  # its folders below a toolkit's root
        self.dependencies = dependencies
        self.root_env_vars = root_env_vars
        self.companions = companions
        self.canaries = canaries
        self.add_dll_directory = add_dll_directory
        self.deepbind = deepbind

    def is_ambiguous(self, name: str) -> bool:
        """Several majors ship that name, or it was authored and no evidence shows it."""
        return len(self.names[name]) != 1 and not self.in_driver


class Catalog:
    def __init__(self, *libraries: Library) -> None:
        self.libraries = {library.name: library for library in libraries}
        self.available = [library for library in libraries if library.names]
        # Keys are in lower case, since an import table spells a DLL as it likes.
        self._owners = {name.lower(): library for library in libraries for name in library.names}
        self._majors = {
            name.lower(): majors for library in libraries for name, majors in library.names.items()
        }

    def owner(self, file_name: str) -> Library | None:
        return self._owners.get(file_name.lower())

    def majors(self, file_name: str) -> Majors:
        return self._majors.get(file_name.lower(), ())
