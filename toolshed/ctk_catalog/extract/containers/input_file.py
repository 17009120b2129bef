"""An input that is a file, and parts of it as files of their own."""

import io
from pathlib import Path
from typing import IO, BinaryIO

from ..jobs import Advance
from ..limits import check_index


class FileView(io.BufferedIOBase, BinaryIO):
    """A read-only file whose bytes come from `read_at`. Nothing is read ahead."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._position = 0

    def read_at(self, offset: int, size: int) -> bytes:
        """Return the bytes of a range that is not empty and lies within the file."""
        raise NotImplementedError

    def read(self, size: int | None = -1) -> bytes:
        rest = self.size - self._position
        size = rest if size is None or size < 0 else min(size, rest)
        data = self.read_at(self._position, size) if size > 0 else b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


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
