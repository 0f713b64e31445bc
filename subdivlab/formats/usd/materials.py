"""Materials as preview surfaces, and the subsets of faces that have them.

Material.surface <- UsdPreviewSurface.diffuseColor <- UsdUVTexture.st <- UsdPrimvarReader_float2("st")
"""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from pxr import Ar, Gf, Sdf, Usd, UsdGeom, UsdShade

from subdivlab.formats.colors import OPAQUE, RGB, RGBA, WHITE
from subdivlab.formats.companions import found_path
from subdivlab.formats.contents import Contents
from subdivlab.formats.labels import printable
from subdivlab.formats.usd.names import define_children, name_of
from subdivlab.formats.usd.values import set_array
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.asset import NO_MATERIAL, Material

PART_FAMILY = "part"  # of the subsets that tell apart the parts within one prim

_BINDING_FAMILY = "materialBind"
_COLOR_INPUTS = ("diffuseColor", "base_color")  # of a preview surface, and of MaterialX's surfaces
_PRIMVAR_INPUTS = ("varname", "geomprop")  # likewise, of the shaders that read a primvar
_TYPES = Sdf.ValueTypeNames


class MaterialReader:
    """Finds the materials of a stage's prims, and reads each once. An open file has no `folder`."""

    def __init__(self, time: Any, folder: Path | None) -> None:
        self._time = time
        self._folder = folder
        self._materials: dict[Any, Material] = {}  # by path

    def add_materials(self, prim: Any, contents: Contents) -> None:
        """Add the material of a mesh prim, and those of its subsets."""
        materials: list[Material] = []
        labels = np.full(len(contents.faces), NO_MATERIAL, np.int32)
        for bound, faces in self._bindings(prim):
            if bound.GetPath() not in self._materials:
                self._materials[bound.GetPath()] = self._read(bound)
            material = self._materials[bound.GetPath()]
            if material not in materials:
                materials.append(material)
            labels[faces] = materials.index(material)
        if materials:
            contents.label_materials(labels, materials)

    def texture_primvar(self, prim: Any) -> str | None:
        """The primvar at which the textures of a mesh prim are read, if they agree on one."""
        textures = [_texture_of(_surface_of(bound)) for bound, _ in self._bindings(prim)]
        readers = [_upstream(texture, _PRIMVAR_INPUTS) for texture in textures if texture]
        sources = [_source_of(reader, *_PRIMVAR_INPUTS) for reader in readers]
        names = {None if source is None else str(source.Get(self._time)) for source in sources}
        return names.pop() if len(names) == 1 else None

    def materials_under(self, root: Any) -> list[Material]:
        """All the materials beneath a prim, bound or not."""
        prims = Usd.PrimRange(root, Usd.TraverseInstanceProxies())
        return [self._read(UsdShade.Material(prim)) for prim in prims if prim.IsA(UsdShade.Material)]

    def _bindings(self, prim: Any) -> Iterator[tuple[Any, Indices]]:
        """The material that is bound to a mesh prim, and then those of its subsets, each with its faces."""
        face_count = len(prim.GetAttribute("faceVertexCounts").Get(self._time))
        for owner, faces in [(prim, np.arange(face_count)), *subsets_of(prim, _BINDING_FAMILY, face_count, self._time)]:
            bound, _ = UsdShade.MaterialBindingAPI(owner).ComputeBoundMaterial(UsdShade.Tokens.preview)
            if not bound:
                bound, _ = UsdShade.MaterialBindingAPI(owner).ComputeBoundMaterial(UsdShade.Tokens.full)
            if bound:
                yield bound, faces

    def _read(self, bound: Any) -> Material:
        surface = _surface_of(bound)
        texture = _texture_of(surface)
        material = self._with_texture(Material(name_of(bound.GetPrim())), _source_of(texture, "file"))
        color = self._numbers(texture, "scale")[:RGB] if texture else self._numbers(surface, *_COLOR_INPUTS)
        rgb = color.tolist() if len(color) == RGB else []
        opacity = self._numbers(surface, "opacity").tolist()
        if len(opacity) == 1 and opacity[0] < OPAQUE:
            return material.replace(color=(rgb or [WHITE] * RGB) + opacity)
        return material.replace(color=rgb or None)

    def _numbers(self, shader: Any, *names: str) -> Any:
        """The value of an input as a flat array, which is empty unless it is finite numbers."""
        source = _source_of(shader, *names)
        value = np.array(None if source is None else source.Get(self._time), ndmin=1).ravel()
        is_numbers = value.dtype.kind in "iuf" and np.isfinite(value).all()
        return value.astype(np.float32).astype(str).astype(np.float64) if is_numbers else np.empty(0)  # 0.8 stays 0.8

    def _with_texture(self, material: Material, file: Any) -> Material:
        asset = None if file is None else file.Get(self._time)
        if not isinstance(asset, Sdf.AssetPath) or not asset.path:
            return material
        if Ar.IsPackageRelativePath(asset.resolvedPath):
            image = _packed_file(asset.resolvedPath)
            return material.replace(texture=PurePosixPath(asset.path).name, image=image)
        if asset.resolvedPath:
            return material.replace(texture=asset.resolvedPath)
        layer_path = file.GetPropertyStack(self._time)[0].layer.realPath
        folder = Path(layer_path).parent if layer_path and self._folder else self._folder
        return material.replace(texture=found_path(asset.path, folder))


def subsets_of(prim: Any, family: str, face_count: int, time: Any) -> list[tuple[Any, Indices]]:
    """The prim of each subset of faces in a family, and those of its faces that exist."""
    subsets: list[tuple[Any, Indices]] = []
    for child in prim.GetChildren():
        subset = UsdGeom.Subset(child)
        if not subset or subset.GetElementTypeAttr().Get() != "face":
            continue
        has_binding = child.HasRelationship("material:binding")  # some programs leave out the family's name
        if subset.GetFamilyNameAttr().Get() == family or (family == _BINDING_FAMILY and has_binding):
            faces = np.array(subset.GetIndicesAttr().Get(time) or (), np.int64)
            subsets.append((child, faces[(faces >= 0) & (faces < face_count)]))
    return subsets


def write_subsets(prim: Any, family: str, labels: Indices, names: dict[int, str]) -> dict[int, Any]:
    """A subset for each label that faces have and that has a name. The result has their prims."""
    order = labels.argsort(kind="stable")
    used, starts = np.unique(labels[order], return_index=True)
    faces_of_label = dict(zip(used.tolist(), np.split(order, starts[1:]), strict=True))
    named = [label for label in faces_of_label if label in names]
    subsets = dict(zip(named, define_children(prim, "GeomSubset", [names[label] for label in named]), strict=True))
    for label, subset in subsets.items():
        subset.GetAttribute("elementType").Set(UsdGeom.Tokens.face)
        subset.GetAttribute("familyName").Set(family)
        set_array(subset.GetAttribute("indices"), faces_of_label[label])
    UsdGeom.Subset.SetFamilyType(UsdGeom.Imageable(prim), family, UsdGeom.Tokens.nonOverlapping)
    return subsets


def bind_materials(prim: Any, labels: Indices, names: dict[int, str], defined: list[Any]) -> None:
    """Bind to a mesh prim the materials that its faces' labels index."""
    has_one_label = (labels == labels[0]).all()
    owners = {int(labels[0]): prim} if has_one_label else write_subsets(prim, _BINDING_FAMILY, labels, names)
    for label, owner in owners.items():
        if label != NO_MATERIAL:
            UsdShade.MaterialBindingAPI.Apply(owner).Bind(UsdShade.Material(defined[label]))


def write_material(prim: Any, material: Material, texture: str | None) -> None:
    """Author a Material prim. `texture` is the path by which the layer finds the image."""
    surface = _shader(prim, "Surface", "UsdPreviewSurface")
    UsdShade.Material(prim).CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", _TYPES.Token))
    color = material.color
    if color is not None:
        surface.CreateInput("diffuseColor", _TYPES.Color3f).Set(Gf.Vec3f(*color[:RGB]))
        if len(color) == RGBA:
            surface.CreateInput("opacity", _TYPES.Float).Set(color[RGB])
    if texture is None:
        return

    coordinates = _shader(prim, "Coordinates", "UsdPrimvarReader_float2")
    coordinates.CreateInput("varname", _TYPES.String).Set("st")
    image = _shader(prim, "Texture", "UsdUVTexture")
    image.CreateInput("file", _TYPES.Asset).Set(
        printable(texture if texture.startswith(("/", ".")) else f"./{texture}")
    )
    image.CreateInput("st", _TYPES.Float2).ConnectToSource(coordinates.CreateOutput("result", _TYPES.Float2))
    image.CreateInput("wrapS", _TYPES.Token).Set("repeat")
    image.CreateInput("wrapT", _TYPES.Token).Set("repeat")
    if color is not None:
        image.CreateInput("scale", _TYPES.Float4).Set(Gf.Vec4f(*color[:RGB], OPAQUE))
    surface.CreateInput("diffuseColor", _TYPES.Color3f).ConnectToSource(image.CreateOutput("rgb", _TYPES.Float3))


def _packed_file(path: str) -> bytes | None:
    """The bytes at a path such as model.usdz[textures/oak.png], unless they are damaged, compressed or packed twice."""
    package, name = Ar.SplitPackageRelativePathOuter(path)
    try:
        with zipfile.ZipFile(package, metadata_encoding="utf-8") as archive:  # which USD writes, and does not declare
            return archive.read(name) if archive.getinfo(name).compress_type == zipfile.ZIP_STORED else None
    except (KeyError, UnicodeDecodeError, zipfile.BadZipFile):
        return None


def _shader(material: Any, name: str, kind: str) -> Any:
    shader = UsdShade.Shader.Define(material.GetStage(), material.GetPath().AppendChild(name))
    shader.CreateIdAttr(kind)
    return shader


def _surface_of(material: Any) -> Any:
    """A material's preview surface, or else its MaterialX one."""
    return material.ComputeSurfaceSource()[0] or material.ComputeSurfaceSource("mtlx")[0]


def _texture_of(surface: Any) -> Any:
    """The shader that reads the image of a surface's colour, or None."""
    return _upstream(_shader_behind(_source_of(surface, *_COLOR_INPUTS)), ["file"])


def _upstream(shader: Any, names: Sequence[str]) -> Any:
    """The nearest shader that has one of some inputs: this one, or one that feeds it, as through a conversion."""
    waiting = [shader] if shader else []
    visited = set()
    for each in waiting:  # which grows
        if _source_of(each, *names) is not None:
            return each
        if each.GetPath() not in visited:
            visited.add(each.GetPath())
            waiting += filter(None, (_shader_behind(_source_of(each, one.GetBaseName())) for one in each.GetInputs()))
    return None


def _shader_behind(source: Any) -> Any:
    """The shader whose output a source is. None if it is a plain value."""
    return UsdShade.Shader(source.GetPrim()) if source is not None and UsdShade.Output.IsOutput(source) else None


def _source_of(shader: Any, *names: str) -> Any:
    """The attribute that gives a shader's input its value: itself, an input further up, or another shader's output.

    The input may have any of several names.
    """
    inputs = filter(None, map(shader.GetInput, names)) if shader else ()
    return next((source for each in inputs for source in each.GetValueProducingAttributes()), None)
