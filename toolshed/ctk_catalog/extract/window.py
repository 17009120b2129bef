"""A part of a file as a file of its own."""

import io
from collections.abc import Callable
from typing import IO, TYPE_CHECKING

from .member import check_index

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# Told of each read's size. It draws progress, and raises to stop work that is no longer wanted.
OnRead = Callable[[int], None]


def window(file: IO[bytes], start: int, size: int, on_read: OnRead) -> io.BufferedReader:
    return io.BufferedReader(_Window(file, start, size, on_read))


class _Window(io.RawIOBase):
    def __init__(self, file: IO[bytes], start: int, size: int, on_read: OnRead) -> None:
        self._file, self._start, self._size, self._on_read = file, start, size, on_read
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        check_index(
            len(view)
        )  # members are read in chunks, so only their list is ever asked for at once
        self._file.seek(self._start + min(self._position, self._size))
        data = self._file.read(max(0, min(len(view), self._size - self._position)))
        view[: len(data)] = data
        self._position += len(data)
        self._on_read(len(data))
        return len(data)
