"""The files that go with a mesh's own: textures, and OBJ's library of materials.

A path that a file names is only ever read. What is written gets a plain name, inside the folder of the mesh's file.
"""

import hashlib
import os
import re
from pathlib import Path, PureWindowsPath

from subdivlab.formats.atomic import replacing
from subdivlab.mesh.asset import Material

TEXTURE_FOLDER = "textures"

# Only images are copied, so that a file from a stranger cannot make saving pass on other files of the user's.
_IMAGE_SUFFIXES = {
    *(".avif", ".bmp", ".dds", ".exr", ".gif", ".hdr", ".jpeg", ".jpg"),
    *(".ktx2", ".png", ".psd", ".tga", ".tif", ".tiff", ".tx", ".webp"),
}
_LONGEST_STEM = 50  # characters, which take up to 200 of the 255 bytes that a file's name may have
_HASH_DIGITS = 12
_MISREAD_IN_PATHS = re.compile(r"^[-\s]|[#@\\\x00-\x1f]")  # as an option, a comment, a separator, or an end


def is_file(path: Path) -> bool:
    """Whether a path leads to a regular file. Unlike `Path.is_file`, this takes any text without raising."""
    return os.path.isfile(path)  # noqa: PTH113


def found_path(reference: str, folder: Path | None) -> Path:
    """The file that a reference means, in a file that lies in `folder`.

    Exporters often write a path of the machine that they ran on, and the file then travels beside the model.
    """
    folder = (folder or Path()).absolute()
    path = Path(os.path.normpath(folder / reference.replace("\\", "/")))
    past_links = Path(os.path.normpath(folder.resolve() / reference.replace("\\", "/")))  # where .. leads from a link
    beside = Path(os.path.normpath(folder / PureWindowsPath(reference).name))
    return next(filter(is_file, [path, past_links, beside]), path)


def image_of(material: Material) -> bytes | None:
    """The bytes of a material's texture. None if it has none, or if that is no image that can be read."""
    if material.image is not None or material.texture is None:
        return material.image
    path = Path(os.path.realpath(material.texture)) if is_file(material.texture) else None
    if path is None or path.suffix.lower() not in _IMAGE_SUFFIXES or not os.access(path, os.R_OK):
        return None
    return path.read_bytes()


def plain_stem(path: Path) -> str:
    """A file's name without its suffix, and without any character that a format or a file system gives a meaning."""
    return re.sub(r"[^\w.-]", "_", path.stem).lstrip(".-") or "unnamed"


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


class Companions:
    """Collects the files to be saved beside the one at `path`. An open file has no path, and gets none."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._files: dict[Path, bytes] = {}
        self._references: dict[Material, str | None] = {}

    def add(self, name: str, data: bytes) -> None:
        """Save a file beside the mesh's."""
        assert self.path
        self._files[self.path.with_name(name)] = data

    def texture(self, material: Material) -> str | None:
        """The path by which the mesh's file finds a material's texture. One from another folder is copied."""
        if material not in self._references:
            self._references[material] = self._placed(material)
        return self._references[material]

    def write(self) -> None:
        """Write all that has been collected."""
        for path, data in self._files.items():
            path.parent.mkdir(exist_ok=True)
            with replacing(path) as file:
                file.write(data)

    def _placed(self, material: Material) -> str | None:
        texture = material.texture
        if texture is None:
            return None
        if self.path is None:
            return texture.as_posix()
        folder = self.path.absolute().parent
        is_in_folder = material.image is None and Path(os.path.normpath(texture)).is_relative_to(folder)
        can_stay = is_in_folder and not _MISREAD_IN_PATHS.search(_relative(texture, folder))
        image = None if can_stay else image_of(material)
        if image is not None:
            texture = self._copy(image, texture, folder / TEXTURE_FOLDER)
        if texture.drive != folder.drive:  # on Windows, no relative path leads to another drive
            return texture.as_posix()
        return _relative(texture, folder)

    def _copy(self, image: bytes, original: Path, folder: Path) -> Path:
        """Where an image goes. It never takes the place of another."""
        suffix = original.suffix if original.suffix.lower() in _IMAGE_SUFFIXES else ".png"
        stem = plain_stem(original)[:_LONGEST_STEM]
        while True:
            path = folder / f"{stem}{suffix}"
            if self._files.get(path) == image or (is_file(path) and path.read_bytes() == image):
                return path
            if path not in self._files and not os.path.lexists(path):
                self._files[path] = image
                return path
            stem += "-" + hashlib.sha256(image).hexdigest()[:_HASH_DIGITS]
