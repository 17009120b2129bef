"""A read-only file whose bytes come from somewhere else."""

import io
from typing import BinaryIO


class FileView(io.BufferedIOBase, BinaryIO):
    """Seeking costs nothing, and nothing is read ahead. A subclass has only to give `read_at`."""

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
