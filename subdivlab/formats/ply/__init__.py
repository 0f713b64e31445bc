"""PLY, in text and binary.

As a container, a file is a list of *elements*: tables whose rows have named *properties*, each a number or a list.
`header`, `rows` and `row_writing` deal with that. `reading` and `writing` give the properties their meaning.
"""

from subdivlab.formats.ply.reading import read, read_points
from subdivlab.formats.ply.writing import write

__all__ = ["read", "read_points", "write"]
