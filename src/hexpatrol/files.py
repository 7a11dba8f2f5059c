"""Reading users' files within limits, and writing results atomically and without loss."""

import errno
import hashlib
import os
import re
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from hexpatrol.errors import UserError

MEGABYTE = 1_000_000
REPLACE_DESCRIPTION = "Replace an existing file that is not an earlier output of the same kind."
_MARKED_BYTES = 16_384
_FORMULA = re.compile(r" *(?!-\d+\Z)[-=+@\t\r]")

# Says whether a file is an earlier output of the kind that is about to be written.
Recogniser = Callable[[Path], bool]


class PathError(UserError, ValueError):
    """As a ValueError, it gets the name of its field when a settings model raises it."""


def user_path(name: str | Path) -> Path:
    """The path that a user means, with `~` expanded. Refuses a name that no file can have."""
    try:
        path = Path(name).expanduser()
        path.stat()
    except RuntimeError:
        raise PathError(f"{name}: there is no such user's home folder") from None
    except ValueError:
        raise PathError(f"{str(name)!r:.200} holds a character that no file's name can") from None
    except OSError as error:
        if error.errno in (errno.ENAMETOOLONG, errno.ELOOP):
            raise PathError(f"{name!s:.200}: {error.strerror}") from None
    return path


def read_bytes(path: Path, limit_bytes: int) -> bytes:
    try:
        with user_path(path).open("rb") as file:
            content = file.read(limit_bytes + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if len(content) > limit_bytes:
        raise UserError(f"{path}: larger than the limit of {limit_bytes / MEGABYTE:g} MB")
    return content


def file_stamps(paths: Iterable[Path]) -> tuple[tuple[int, int, int], ...]:
    """Changes when one of the files does. For those that are too large to read for a digest."""
    try:
        return tuple((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, paths))
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None


def file_sha256(path: Path) -> str:
    found = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(MEGABYTE):
            found.update(block)
    return found.hexdigest()


def read_text(path: Path, limit_bytes: int) -> str:
    try:
        return read_bytes(path, limit_bytes).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text. Save it again as UTF-8.") from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write `path`, such as a full disk, into a message that names it."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None


def check_writable(path: Path, inputs: Iterable[Path | str] = ()) -> None:
    """Make the folder of `path`, so that a bad destination fails before the work does.

    It must not be one of the `inputs`, which may also be the names of built-in things.
    """
    target = user_path(path)
    with writing(path):
        for source in inputs if target.is_file() else ():
            with suppress(OSError):
                if target.samefile(user_path(source)):
                    raise UserError(f"cannot write {path}: it is an input of this command")
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and not target.is_file():
            raise UserError(f"cannot write {path}: it is not a regular file")
        if not os.access(target.resolve().parent, os.W_OK):
            raise UserError(f"cannot write {path}: its folder is read-only")


def marked(pattern: str) -> Recogniser:
    """Recognises the files that have this regular expression near their start or end."""

    def recognise(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(_MARKED_BYTES)
            file.seek(max(file.tell(), path.stat().st_size - _MARKED_BYTES))
            return re.search(pattern.encode(), start + file.read(_MARKED_BYTES)) is not None

    return recognise


def check_output(
    path: Path,
    is_earlier: Recogniser | None,
    inputs: Iterable[Path | str] = (),
    *,
    replace: bool = False,
) -> None:
    """Call this before the work, for each file that a command will write.

    A file that is there already must be an earlier output of the same kind, unless the user said
    to `replace` it. One of the `inputs` is refused even then.
    """
    check_writable(path, inputs)
    target = user_path(path)
    with writing(path):
        if replace or not target.exists() or not target.stat().st_size:
            return
        if not target.stat().st_mode & stat.S_IWUSR:
            raise refusal_to_replace(path, "is read-only")
        if not (is_earlier and is_earlier(target)):
            raise refusal_to_replace(path, "exists, and is not an earlier output of this kind")


def refusal_to_replace(path: Path, reason: str) -> UserError:
    return UserError(
        f"{path} {reason}. Choose another name, or add --replace (replace:=true in a launch)."
    )


def unused_path(folder: Path, name: str, suffix: str) -> Path:
    """For a record, which is never replaced: NAME.log, then NAME.2.log, and so on."""
    paths = (folder / (f"{name}.{n}{suffix}" if n > 1 else name + suffix) for n in count(1))
    return next(path for path in paths if not path.exists())


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` if the block succeeds."""
    check_writable(path)
    target = user_path(path).resolve()
    scratch = target.with_name(f".{target.stem:.40}.{secrets.token_hex(4)}{path.suffix}")
    with writing(path):
        old = target.stat() if target.exists() else None
        scratch.touch(0o600 if old else 0o666, exist_ok=False)
        try:
            yield scratch
            with scratch.open("rb") as file:
                os.fsync(file.fileno())
            if old:
                _keep_permissions(scratch, old)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def _keep_permissions(path: Path, old: os.stat_result) -> None:
    # Only root may give a file away, and a memory card has neither owners nor modes.
    with suppress(OSError):
        os.chown(path, -1, old.st_gid)
        os.chown(path, old.st_uid, -1)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(old.st_mode))


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def as_sheet_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading '."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
