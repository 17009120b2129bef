"""An input that is a file, and parts of it as files of their own."""

import io
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ..jobs import Advance
from ..limits import check_index

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class InputFile:
    """Reading it draws progress, and stops once the result is no longer wanted."""

    def __init__(self, path: Path, stream: IO[bytes], advance: Advance) -> None:
        self.path = path
        self.name = path.name
        self.size = path.stat().st_size
        self._stream = stream
        self._advance = advance

    def read(self, start: int, size: int) -> bytes:
        self._stream.seek(start)
        data = self._stream.read(size)
        self._advance(len(data) / self.size)
        return data

    def window(self, start: int = 0, size: int | None = None) -> io.BufferedReader:
        """Return a file that holds *size* bytes from *start*, or else all the rest."""
        if size is None:
            size = self.size - start
        return io.BufferedReader(_Window(self, start, size))


class _Window(io.RawIOBase):
    def __init__(self, file: InputFile, start: int, size: int) -> None:
        self._file = file
        self._start = start
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        # Members are read in chunks, so only an archive's list of them is ever asked for at once.
        check_index(len(view))
        position = min(self._position, self._size)
        data = self._file.read(self._start + position, min(len(view), self._size - position))
        view[: len(data)] = data
        self._position += len(data)
        return len(data)
