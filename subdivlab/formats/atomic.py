"""Replacing a file all at once."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path`, and its permissions, only if the `with` block raises nothing."""
    target = Path(os.path.realpath(path))  # so that a symbolic link stays a link
    if target.exists() and not target.is_file():
        # A pipe has no old contents to protect. For a folder, `open` raises the right error.
        with path.open("wb") as file:
            yield file
        return
    if target.exists() and not os.access(target, os.W_OK):  # renaming would replace even a read-only file
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))

    draft = target.with_name(f".subdivlab-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):  # the user knows nothing of the draft
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
