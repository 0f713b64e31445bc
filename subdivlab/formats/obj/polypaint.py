"""The colours that ZBrush paints on vertices. It writes them in comments, as a mask, red, green and blue in hex.

#MRGB ffff0000ff00ff00        a red vertex and a green one
"""

import re

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.colors import LARGEST_BYTE
from subdivlab.formats.contents import Contents

_DIGITS = re.compile(rb"#MRGB[ \t]+([0-9a-fA-F]+)")
_DIGITS_PER_VERTEX = 8


def add_polypaint(contents: Contents, comments: bytes) -> None:
    """Add "color", if the comments have any."""
    digits = b"".join(_DIGITS.findall(comments))
    if not digits:
        return
    with contents.warning_of_errors("The colour in the #MRGB comments"):
        needed = _DIGITS_PER_VERTEX * len(contents.points)
        if len(digits) != needed:
            raise MeshError(f"It has {len(digits):,} digits, but the vertices need {needed:,}.")
        table = np.frombuffer(bytes.fromhex(digits.decode()), np.uint8).reshape(len(contents.points), -1)
        contents.attributes["color"] = table[:, 1:] / LARGEST_BYTE
