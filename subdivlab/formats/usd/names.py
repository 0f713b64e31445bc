"""The names of prims. A prim's own name is an identifier, so any other text is its *display name*."""

from collections.abc import Iterable
from typing import Any

from pxr import Sdf

from subdivlab.formats.labels import all_different

_DISPLAY_NAME = "displayName"
_BLENDER_OBJECT = "userProperties:blender:object_name"
_BLENDER_DATA = "userProperties:blender:data_name"


def name_of(prim: Any) -> str:
    """What the user called a prim, in the program that wrote it."""
    return prim.GetMetadata(_DISPLAY_NAME) or _text(prim, _BLENDER_DATA) or prim.GetName()


def object_name_of(prim: Any) -> str:
    """Likewise for a mesh. Blender writes an object as a transform, with the object's mesh as a child."""
    object_name = _text(prim, _BLENDER_OBJECT)
    if not object_name and prim.HasAttribute(_BLENDER_DATA):
        object_name = _text(prim.GetParent(), _BLENDER_OBJECT)
    return object_name or name_of(prim)


def define_children(parent: Any, type_name: str, names: Iterable[str]) -> list[Any]:
    """New prims with these names, beside those that `parent` has."""
    names = list(names)
    taken = list(parent.GetAllChildrenNames())
    identifiers = all_different([*taken, *map(_identifier, names)])[len(taken) :]
    children = []
    for name, identifier in zip(names, identifiers, strict=True):
        child = parent.GetStage().DefinePrim(parent.GetPath().AppendChild(identifier), type_name)
        if name != identifier:
            child.SetMetadata(_DISPLAY_NAME, name)
        children.append(child)
    return children


def _identifier(name: str) -> str:
    allowed = "".join(letter if Sdf.Path.IsValidIdentifier(f"_{letter}") else "_" for letter in name)
    return allowed if Sdf.Path.IsValidIdentifier(allowed) else f"_{allowed}"


def _text(prim: Any, attribute: str) -> str:
    value = prim.GetAttribute(attribute).Get() if prim.HasAttribute(attribute) else None
    return value if isinstance(value, str) else ""
