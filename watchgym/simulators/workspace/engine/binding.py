"""Version 1 of bashkit's native file-system interface, implemented with ctypes."""

import ctypes
import errno
import os
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_int64, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

import bashkit

_CAPSULE_NAME = b"bashkit.FileSystem.v1"
_ERROR_KINDS = {
    errno.ENOENT: 1,
    errno.EEXIST: 2,
    errno.EACCES: 3,
    errno.EINVAL: 4,
    errno.EISDIR: 5,
    errno.ENOTDIR: 6,
    errno.ENOTEMPTY: 7,
}


class _Slice(ctypes.Structure):
    _fields_ = (("address", c_void_p), ("length", c_size_t))

    def content(self) -> bytes:
        return ctypes.string_at(self.address, self.length) if self.length else b""

    def text(self) -> str:
        return self.content().decode()


class _Error(ctypes.Structure):
    _fields_ = (("kind", c_uint32), ("message", _Slice))


class _Metadata(ctypes.Structure):
    _fields_ = (
        ("kind", c_uint8),
        ("size", c_uint64),
        ("mode", c_uint32),
        ("modified_seconds", c_int64),
        ("modified_nanoseconds", c_uint32),
        ("created_seconds", c_int64),
        ("created_nanoseconds", c_uint32),
    )


class _Entry(ctypes.Structure):
    _fields_ = (("name", _Slice), ("metadata", _Metadata))


class _Handle(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32),
        ("reserved", c_uint32),
        ("instance", c_void_p),
        ("retain", c_void_p),
        ("release", c_void_p),
        ("table", c_void_p),
    )


class Binding:
    """A `bashkit.FileSystem` that turns each operation into `perform(name, path, *arguments)`.

    `perform` declines by raising `OSError`. The binding must outlive every shell that mounts it.
    """

    def __init__(self, perform: Callable[..., Any]) -> None:
        self._perform = perform
        # bashkit copies a reply before it asks again, so only the last one has to stay in memory.
        self._lent: list[object] = []
        # Nothing is freed or counted, and a C function that ignores its arguments is the cheapest no-op.
        ignore = ctypes.CDLL(None).getpid
        self._functions = (
            self._returning("read", _Slice, self._lend),
            self._taking("write", _Slice, _Slice.content),
            self._taking("append", _Slice, _Slice.content),
            self._taking("mkdir", c_bool, bool),
            self._taking("remove", c_bool, bool),
            self._returning("lstat", _Metadata, _metadata),
            self._returning("entries", _Slice, self._lend_entries),
            self._returning("exists", c_bool, bool),
            self._taking("rename", _Slice, _Slice.text),
            self._taking("copy", _Slice, _Slice.text),
            self._taking("symlink", _Slice, _Slice.text),
            self._returning("readlink", _Slice, lambda target: self._lend(target.encode())),
            self._taking("chmod", c_uint32, int),
            ignore,
            ignore,
        )
        self._table = (c_void_p * len(self._functions))(*(ctypes.cast(f, c_void_p) for f in self._functions))
        no_op = ctypes.cast(ignore, c_void_p)
        self._handle = _Handle(1, 0, 1, no_op, no_op, ctypes.addressof(self._table))
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)
        new_capsule = signature(("PyCapsule_New", ctypes.pythonapi))
        capsule = new_capsule(ctypes.addressof(self._handle), _CAPSULE_NAME, None)
        self.filesystem = bashkit.FileSystem.from_capsule(capsule)

    def _taking(self, name: str, c_type: Any, decode: Callable[[Any], object]) -> Any:
        return self._callback(c_type, lambda path, argument: self._perform(name, path, decode(argument)))

    def _returning(self, name: str, c_type: Any, encode: Callable[[Any], object]) -> Any:
        def operate(path: str, out: Any) -> None:
            out[0] = encode(self._perform(name, path))

        return self._callback(POINTER(c_type), operate)

    def _callback(self, c_type: Any, operate: Callable[[str, Any], object]) -> Any:
        def callback(_instance: int, path: _Slice, argument: Any, error_out: Any) -> int:
            self._lent.clear()
            try:
                operate(path.text(), argument)
            except OSError as error:
                number = error.errno or errno.EIO
                error_out[0] = _Error(_ERROR_KINDS.get(number, 0), self._lend(os.strerror(number).encode()))
                return 1
            except BaseException:
                os._exit(1)  # ctypes would swallow the exception and hand bashkit an undefined status
            return 0

        return ctypes.CFUNCTYPE(c_uint32, c_void_p, _Slice, c_type, POINTER(_Error))(callback)

    def _lend(self, content: bytes) -> _Slice:
        self._lent.append(content)
        return _Slice(ctypes.cast(ctypes.c_char_p(content), c_void_p), len(content))

    def _lend_entries(self, entries: list[tuple[str, tuple[int, int, int, int]]]) -> _Slice:
        array = (_Entry * len(entries))(
            *(_Entry(self._lend(name.encode()), _metadata(status)) for name, status in entries)
        )
        self._lent.append(array)
        return _Slice(ctypes.addressof(array), len(entries))


def _metadata(status: tuple[int, int, int, int]) -> _Metadata:
    kind, size, mode, modified = status
    return _Metadata(kind, size, mode, modified, 0, modified, 0)
