"""The pythreejs materials for each style of part."""

from typing import Any

import pythreejs as three

from subdivlab.lab.picture import parts, shading
from subdivlab.lab.picture.parts import Dots, Lines, Skin

_BEHIND_LINES = {"side": "DoubleSide", "polygonOffset": True, "polygonOffsetFactor": 1.5, "polygonOffsetUnits": 2}


class Materials:
    """Materials and textures, each made on first use and then shared by a canvas's parts."""

    def __init__(self) -> None:
        self.made: dict[Any, Any] = {}

    def of(self, style: Skin | Lines | Dots, layer: str = "main") -> three.Material:
        """Besides its "main" layer, a skin may have "color" and "wire", and dots may have "hidden"."""
        if (style, layer) not in self.made:
            self.made[style, layer] = self._make(style, layer)
        return self.made[style, layer]

    def _make(self, style: Skin | Lines | Dots, layer: str) -> three.Material:
        if isinstance(style, Lines):
            order_decides = {"transparent": True, "depthWrite": False}  # between lines that lie on each other
            return three.LineMaterial(
                color=style.color, linewidth=style.width, depthTest=not style.on_top, **order_decides
            )
        if isinstance(style, Dots):
            hidden = {"opacity": style.hidden_opacity, "depthTest": False} if layer == "hidden" else {}
            look = {"color": style.color, "size": style.size, "sizeAttenuation": False, "map": self._texture("dot")}
            return three.PointsMaterial(transparent=True, depthWrite=False, **look, **hidden)
        if layer == "wire":
            return three.LineBasicMaterial(color=parts.WIRE, transparent=True, opacity=0.35, depthWrite=False)
        if layer == "color":  # this three.js has no vertex colours on a matcap, so a second pass multiplies by them
            blend = {"blending": "MultiplyBlending", "transparent": True}
            return three.MeshBasicMaterial(vertexColors="VertexColors", **blend, **_BEHIND_LINES)
        texture = style.texture and self._texture(style.texture)
        return three.MeshMatcapMaterial(matcap=self._texture(style.light, True), map=texture, **_BEHIND_LINES)

    def _texture(self, name: str, is_light: bool = False) -> three.DataTexture:
        if name not in self.made:
            options = {"magFilter": "LinearFilter", "minFilter": "LinearFilter"}
            if name == "checker":
                options |= {"wrapS": "RepeatWrapping", "wrapT": "RepeatWrapping"}
            self.made[name] = three.DataTexture((shading.light if is_light else shading.texture)(name), **options)
        return self.made[name]
