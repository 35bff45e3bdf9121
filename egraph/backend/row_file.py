"""The file through which rows reach egglog: in memory where the system allows it, and otherwise on disk."""

import contextlib
import os
import weakref

from ..errors import FileError


class RowFile:
    def __init__(self) -> None:
        self._descriptor, self.path, self._is_on_disk = _create()
        weakref.finalize(
            self, _discard, self._descriptor, self.path if self._is_on_disk else None, os.getpid()
        )

    def is_lost(self) -> bool:
        """Whether the path no longer leads to this file, as after a cleaning of temporary files."""
        try:
            return self._is_on_disk and not os.path.samestat(os.stat(self.path), os.fstat(self._descriptor))
        except OSError:
            return True

    def write(self, data: bytes) -> None:
        """Replace the contents."""
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        if os.write(self._descriptor, data) != len(data):
            raise FileError(f"no space left for restride's working file {self.path}")
        os.ftruncate(self._descriptor, len(data))


def _create() -> tuple[int, str, bool]:
    """A descriptor and a path, and whether the path is on disk."""
    with contextlib.suppress(AttributeError, OSError):
        descriptor = os.memfd_create("restride")
        if os.path.exists(path := f"/proc/self/fd/{descriptor}"):
            return descriptor, path, False
        os.close(descriptor)
    import tempfile

    try:
        os.makedirs(tempfile.gettempdir(), 0o700, exist_ok=True)  # The folder may have been cleaned away too.
        return *tempfile.mkstemp(prefix="restride-"), True
    except OSError as error:
        raise FileError(f"cannot make a working file: {error}. Set TMPDIR to a writable folder") from None


def _discard(descriptor: int, path: str | None, owner: int) -> None:
    os.close(descriptor)
    if path is not None and owner == os.getpid():
        with contextlib.suppress(OSError):
            os.unlink(path)
