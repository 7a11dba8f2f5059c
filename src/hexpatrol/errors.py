"""Mistakes that a user can mend."""

import difflib
import errno
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class UserError(Exception):
    """Ends a command with exit status 2 and this message, without a traceback."""

    exit_status = 2


class FailedRunError(UserError):
    """The command was sound, but its run gave no result that counts."""

    exit_status = 1


@contextmanager
def exit_on_mistake() -> Iterator[None]:
    """Around a whole program. A file that cannot be used, or a full disk, counts as a mistake."""
    try:
        try:
            yield
        finally:
            with suppress(BrokenPipeError):
                sys.stdout.flush()
    except UserError as error:
        problem, status = str(error), error.exit_status
    except OSError as error:
        if error.filename is None and error.errno not in _NO_ROOM:
            raise
        problem, status = f"{error.filename or 'cannot write'}: {error.strerror}", 2
        try:
            sys.stdout.flush()
        except OSError:
            sys.stdout = None  # or Python would try again as it exits, and end with status 120
    else:
        return
    with suppress(OSError):
        print(f"hexpatrol: {problem}", file=sys.stderr)
    sys.exit(status)


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and suggest the nearest or list them all."""
    names = sorted(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return f"unknown {kind} '{name}'. {hint}"


def require_extra(extra: str, *modules: str) -> None:
    """Name the extra to install, unless all its `modules` are there."""
    missing = [name for name in modules if importlib.util.find_spec(name) is None]
    if missing:
        raise UserError(
            f"this needs the '{extra}' extra ({', '.join(missing)} not found). "
            f"In the hexpatrol checkout, run: pip install '.[{extra}]'"
        )
