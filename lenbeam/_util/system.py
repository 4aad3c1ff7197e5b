"""All that differs between Linux, macOS and Windows: cores, files, maps, forks and signals."""

import mmap
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

if sys.platform != "win32":
    import fcntl
    import resource

    STOPPING = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    HANGUP: signal.Signals | None = signal.SIGHUP
    STREAM_ENCODING: str | None = None  # The locale's.
    # For Popen. Such a child gets neither Ctrl-C nor the hang-up, and its parent decides its end.
    APART_FROM_TERMINAL: dict[str, Any] = {"start_new_session": True}

    def allowed_cores() -> int:
        """By this process's affinity. macOS has none."""
        return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

    def installed_memory() -> int:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

    def allow_open_files(wanted: int) -> int:
        """Raises this process's limit on them, if it may. Returns how many of those it can have."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft == resource.RLIM_INFINITY or soft >= wanted:
            return wanted
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return allowed
        return soft

    def open_movable(path: Path, mode: int = 0o666) -> BinaryIO:
        """Opens or makes a file that can be renamed or deleted while open. It follows no link."""
        return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, mode), "r+b")

    def lock(file: BinaryIO, *, wait: bool = False) -> None:
        """Raises BlockingIOError if another holds the lock. It ends when the file is closed."""
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))

    def unlock(file: BinaryIO) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)

    def drop_pages(mapped: mmap.mmap, first: int, size: int) -> None:
        """They stop counting as this process's memory until they are read again."""
        mapped.madvise(mmap.MADV_DONTNEED, first, size)

    def after_fork(in_child: Callable[[], None]) -> None:
        os.register_at_fork(after_in_child=in_child)

    def die_after(seconds: int) -> None:
        """Ends the process then, whatever it is doing."""
        signal.alarm(seconds)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)

else:
    import ctypes
    import faulthandler
    import msvcrt
    import subprocess
    import time
    from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

    STOPPING = signal.SIGINT, signal.SIGTERM, signal.SIGBREAK
    HANGUP = None
    STREAM_ENCODING = "utf-8"  # Python's choice for a pipe or a file is the ANSI code page.
    APART_FROM_TERMINAL: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW}

    _READ_AND_WRITE, _SHARE_ALL, _OPEN_ALWAYS, _OPEN_REPARSE_POINT = 0xC0000000, 7, 4, 0x00200000
    _LOCK_VIOLATION = 33
    # A lock bars others from its bytes, so it is on one far past the end. Each number is two words.
    _LOCKED_BYTE = 0, 1 << 30, 1, 0
    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateFileW.argtypes = LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
    _kernel.CreateFileW.restype = _kernel.GetCurrentProcess.restype = HANDLE
    _kernel.LockFile.argtypes = _kernel.UnlockFile.argtypes = HANDLE, DWORD, DWORD, DWORD, DWORD
    _kernel.GetProcessAffinityMask.argtypes = HANDLE, LPVOID, LPVOID

    def allowed_cores() -> int:
        own, every = ctypes.c_size_t(), ctypes.c_size_t()
        process = _kernel.GetCurrentProcess()
        _kernel.GetProcessAffinityMask(process, ctypes.byref(own), ctypes.byref(every))
        # A mask covers only one group of 64 cores, so it counts only if it has been narrowed.
        return own.value.bit_count() if 0 < own.value < every.value else os.cpu_count() or 1

    def installed_memory() -> int:
        kilobytes = ctypes.c_ulonglong()
        is_known = _kernel.GetPhysicallyInstalledSystemMemory(ctypes.byref(kilobytes))
        return 1024 * kilobytes.value if is_known else sys.maxsize

    def allow_open_files(wanted: int) -> int:
        """A socket counts against no limit here."""
        return wanted

    def open_movable(path: Path, mode: int = 0o666) -> BinaryIO:
        how = _READ_AND_WRITE, _SHARE_ALL, None, _OPEN_ALWAYS, _OPEN_REPARSE_POINT, None
        if (handle := _kernel.CreateFileW(str(path), *how)) == HANDLE(-1).value:
            error = ctypes.WinError(ctypes.get_last_error())
            error.filename = str(path)
            raise error
        return os.fdopen(msvcrt.open_osfhandle(handle, os.O_NOINHERIT), "r+b")

    def lock(file: BinaryIO, *, wait: bool = False) -> None:
        # A call that waits could not be stopped with Ctrl-C.
        while not _kernel.LockFile(msvcrt.get_osfhandle(file.fileno()), *_LOCKED_BYTE):
            if (code := ctypes.get_last_error()) != _LOCK_VIOLATION:
                raise ctypes.WinError(code)
            if not wait:
                raise BlockingIOError
            time.sleep(0.01)

    def unlock(file: BinaryIO) -> None:
        _kernel.UnlockFile(msvcrt.get_osfhandle(file.fileno()), *_LOCKED_BYTE)

    def drop_pages(mapped: mmap.mmap, first: int, size: int) -> None:
        """Windows does not count a mapped file as a process's private memory."""

    def after_fork(in_child: Callable[[], None]) -> None:
        """Windows has no fork."""

    def die_after(seconds: int) -> None:
        # Its thread needs no GIL.
        faulthandler.dump_traceback_later(seconds, file=os.open(os.devnull, os.O_WRONLY), exit=True)
