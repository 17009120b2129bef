"""An input that is a file, and parts of it as files of their own."""

from pathlib import Path
from typing import IO

from ..jobs import Advance
from ..limits import check_index
from .view import FileView


class InputFile:
    """An open input. Reading it draws progress, and stops once the result is no longer wanted."""

    def __init__(self, path: Path, stream: IO[bytes], advance: Advance, name: str = "") -> None:
        self.path = path
        self.name = name or path.name
        self.size = path.stat().st_size
        self._stream = stream
        self._advance = advance

    def read(self, start: int, size: int) -> bytes:
        if start >= self.size:
            return b""
        self._stream.seek(start)
        data = self._stream.read(size)
        self._advance(len(data) / self.size)
        return data

    def check_wanted(self, fraction: float) -> None:
        """Stop if the result is no longer wanted. It is the `Advance` of an inner file."""
        self._advance(0)

    def window(self, start: int = 0, size: int | None = None) -> FileView:
        """Return a file that holds *size* bytes from *start*, or else all the rest."""
        return _Window(self, start, self.size - start if size is None else size)


class _Window(FileView):
    def __init__(self, file: InputFile, start: int, size: int) -> None:
        super().__init__(size)
        self._file = file
        self._start = start

    def read_at(self, offset: int, size: int) -> bytes:
        # Members are read in chunks, so only an archive's list of them is ever asked for at once.
        check_index(size)
        return self._file.read(self._start + offset, size)
