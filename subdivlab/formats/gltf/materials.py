"""Materials, to and from glTF's base colour and its texture."""

import io
import math
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from subdivlab.formats.colors import OPAQUE, RGB, with_alpha
from subdivlab.formats.companions import image_of
from subdivlab.formats.gltf.document import Document, NewDocument, embedded
from subdivlab.formats.source import warn
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.asset import Material

_PNG = "image/png"
_SIGNATURES = {_PNG: b"\x89PNG\r\n\x1a\n", "image/jpeg": b"\xff\xd8\xff"}  # of the only types that glTF allows
_SUFFIXES = {_PNG: ".png", "image/jpeg": ".jpg", "image/webp": ".webp", "image/ktx2": ".ktx2"}
_ROUGHNESS = 0.5  # as USD's preview surface has it. glTF would assume a rough metal


def read_material(document: Document, index: int) -> Material:
    """One of a document's materials."""
    entry = document.item("materials", index)
    color = _surface(entry).get("baseColorFactor")
    if color is not None and (entry.get("alphaMode", "OPAQUE") == "OPAQUE" or color[RGB] == OPAQUE):
        color = color[:RGB]
    material = Material(str(entry.get("name", f"material{index}")), color)
    use = _surface(entry).get("baseColorTexture")
    if use is None:
        return material

    texture = document.item("textures", use["index"])
    alternatives = texture.get("extensions", {}).values()  # which give an image of a newer type
    source = next((each["source"] for each in (texture, *alternatives) if "source" in each), None)
    if source is None:
        return material
    image = document.item("images", source)
    uri = image.get("uri", "")
    data = bytes(document.view(image["bufferView"])) if "bufferView" in image else embedded(uri)
    if data is None:
        return material.replace(texture=document.path(uri))
    suffix = _SUFFIXES.get(_type_of(data) or image.get("mimeType", _PNG), _SUFFIXES[_PNG])
    name = PurePosixPath(str(image.get("name", ""))).name.removesuffix(suffix) or f"image{source}"
    return material.replace(texture=name + suffix, image=data)


def texture_placement(document: Document, index: int | None) -> tuple[int, Reals]:
    """Which texture coordinates a material's texture uses, and the 2×3 matrix that it moves them by."""
    entry = {} if index is None else document.item("materials", index)
    use = _surface(entry).get("baseColorTexture", {})
    transform = use.get("extensions", {}).get("KHR_texture_transform", {})
    angle = transform.get("rotation", 0)
    rotation = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    matrix = np.column_stack([rotation * transform.get("scale", 1), transform.get("offset", [0, 0])])
    return transform.get("texCoord", use.get("texCoord", 0)), matrix


class MaterialWriter:
    """Adds materials to a document, and each image only once."""

    def __init__(self, document: NewDocument, has_uv: bool) -> None:
        self._document = document
        self._has_uv = has_uv
        self._textures: dict[bytes, int] = {}  # by their images

    def add(self, material: Material, name: str) -> int:
        """The index of the new material."""
        surface: dict[str, Any] = {"metallicFactor": 0, "roughnessFactor": _ROUGHNESS}
        entry = {"name": name, "pbrMetallicRoughness": surface, "doubleSided": True}
        if material.color is not None:
            color = with_alpha(material.color).clip(0, 1)
            surface["baseColorFactor"] = color.tolist()
            if color[RGB] < OPAQUE:
                entry["alphaMode"] = "BLEND"
        if material.texture is not None:
            image = _as_png_or_jpeg(image_of(material))
            if image is not None and self._has_uv:
                surface["baseColorTexture"] = {"index": self._texture(image, material.texture)}
            else:
                reason = "it is no image that can be read" if image is None else 'the mesh has no "uv"'
                warn(f"The texture {material.texture} of material {material.name!r} is left out, since {reason}.")
        return self._document.add("materials", entry)

    def _texture(self, image: bytes, path: Path) -> int:
        document = self._document
        if image not in self._textures:
            entry = {"name": path.stem, "mimeType": _type_of(image), "bufferView": document.add_view(image)}
            self._textures[image] = document.add("textures", {"source": document.add("images", entry)})
        return self._textures[image]


def _surface(material: dict[str, Any]) -> dict[str, Any]:
    """A material's base colour and texture. An older extension, which takes precedence, calls them diffuse."""
    older = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness")
    if older is None:
        return material.get("pbrMetallicRoughness", {})
    return {key.replace("diffuse", "baseColor"): value for key, value in older.items()}


def _type_of(image: bytes) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if image.startswith(signature)), None)


def _as_png_or_jpeg(image: bytes | None) -> bytes | None:
    if image is None or _type_of(image):
        return image
    converted = io.BytesIO()
    try:
        opened = Image.open(io.BytesIO(image))
        is_deep_grey = opened.mode.startswith("I;16")  # which PNG holds, and converting would clip to white
        (opened if is_deep_grey else opened.convert("RGBA")).save(converted, "PNG")
    except (OSError, Image.DecompressionBombError):
        return None
    return converted.getvalue()
