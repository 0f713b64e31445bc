"""The pythreejs materials for each style of part."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pythreejs as three
from numpy.typing import NDArray

from subdivlab.lab.picture import colors, shading
from subdivlab.lab.picture.images import Image
from subdivlab.lab.picture.parts import DotStyle, FillStyle, LineStyle, Style, SurfaceStyle

# A surface is pushed back a little, so that lines that lie on it show.
_BEHIND_LINES = {"side": "DoubleSide", "polygonOffset": True, "polygonOffsetFactor": 1.5, "polygonOffsetUnits": 2}

# Marks write no depth, so where they lie on each other, the order of drawing decides.
_IN_ORDER = {"transparent": True, "depthWrite": False}

_FILL_OPACITY = 0.2  # of each of its two layers


class Materials:
    """Materials and textures, each made on first use and then shared by a canvas's parts."""

    def __init__(self) -> None:
        self._materials: dict[tuple[Style, str], three.Material] = {}
        self._textures: dict[str | Image, three.DataTexture] = {}

    @property
    def widgets(self) -> list[Any]:
        """All that has been made so far."""
        return [*self._textures.values(), *self._materials.values()]

    def of(self, style: Style, layer: str) -> three.Material:
        """Besides its "main" layer, a surface may have "color" and "wire", and dots and fills may have "hidden"."""
        if (style, layer) not in self._materials:
            self._materials[style, layer] = self._make(style, layer)
        return self._materials[style, layer]

    def _make(self, style: Style, layer: str) -> three.Material:
        if isinstance(style, LineStyle):
            return three.LineMaterial(color=style.color, linewidth=style.width, depthTest=not style.on_top, **_IN_ORDER)
        if isinstance(style, DotStyle):
            return self._dot_material(style, layer)
        if isinstance(style, FillStyle):
            look = {"color": style.color, "opacity": _FILL_OPACITY, "side": "DoubleSide"}
            return three.MeshBasicMaterial(depthTest=layer != "hidden", **look, **_IN_ORDER)
        return self._surface_material(style, layer)

    def _dot_material(self, style: DotStyle, layer: str) -> three.Material:
        see_through = {"opacity": style.hidden_opacity, "depthTest": False} if layer == "hidden" else {}
        disc = self._texture("dot", shading.texture)
        return three.PointsMaterial(
            color=style.color, size=style.size, sizeAttenuation=False, map=disc, **_IN_ORDER, **see_through
        )

    def _surface_material(self, style: SurfaceStyle, layer: str) -> three.Material:
        if layer == "wire":
            return three.LineBasicMaterial(color=colors.WIRE, opacity=0.35, **_IN_ORDER)
        if layer == "color":  # this three.js has no vertex colours on a matcap, so a second pass multiplies by them
            return three.MeshBasicMaterial(
                vertexColors="VertexColors", blending="MultiplyBlending", transparent=True, **_BEHIND_LINES
            )
        texture = self._texture(style.texture, shading.texture) if style.texture else None
        matcap = self._texture(style.matcap, shading.matcap)
        return three.MeshMatcapMaterial(matcap=matcap, map=texture, **_BEHIND_LINES)

    def _texture(self, name: str | Image, image_of: Callable[[Any], NDArray[np.uint8]]) -> three.DataTexture:
        if name not in self._textures:
            options = {"magFilter": "LinearFilter", "minFilter": "LinearFilter"}
            if shading.repeats(name):
                options |= {"wrapS": "RepeatWrapping", "wrapT": "RepeatWrapping"}
            self._textures[name] = three.DataTexture(image_of(name), **options)
        return self._textures[name]
