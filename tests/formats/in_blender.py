"""Blender's side of test_blender.py.

in_blender.py export FOLDER        makes a model, and writes model.usdc and its texture
in_blender.py import FILE...       writes what Blender sees of each file to FILE.json
in_blender.py render FILE...       draws each file into FILE.png, to be looked at
"""

import json
import sys
from pathlib import Path

import bpy
import numpy as np

FACES_OF_EYES = 64  # the monkey's first


def export(folder):
    """A creased monkey, and a hat with no crease, away from the origin."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    image = bpy.data.images.new("grid", 256, 256)
    image.generated_type = "COLOR_GRID"
    image.save(filepath=str(folder / "grid.png"))
    skin = bpy.data.materials.new("Skin")
    texture = skin.node_tree.nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.load(str(folder / "grid.png"))
    skin.node_tree.links.new(texture.outputs["Color"], base_color(skin))
    paint = bpy.data.materials.new("Paint")
    base_color(paint).default_value = (0.8, 0.1, 0.05, 1)

    bpy.ops.mesh.primitive_monkey_add(location=(1, 2, 3))
    monkey = bpy.context.object
    monkey.name = "Monkey"
    monkey.data.materials.append(skin)
    monkey.data.materials.append(paint)
    for face in monkey.data.polygons[:FACES_OF_EYES]:
        face.material_index = 1
    creases = monkey.data.attributes.new("crease_edge", "FLOAT", "EDGE")
    for edge in monkey.data.edges:
        creases.data[edge.index].value = all(abs(monkey.data.vertices[end].co.x) < 1e-6 for end in edge.vertices)
    monkey.modifiers.new("Subdivision", "SUBSURF")

    bpy.ops.mesh.primitive_cube_add(location=(1, 2, 4.2), size=0.8, rotation=(0.2, 0, 0))
    hat = bpy.context.object
    hat.name = "Hat"
    hat.data.materials.append(paint)
    hat.modifiers.new("Subdivision", "SUBSURF")
    bpy.ops.wm.usd_export(filepath=str(folder / "model.usdc"))


def base_color(material):
    return next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED").inputs["Base Color"]


def imported(path):
    """The mesh objects of a file."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    if path.suffix == ".obj":  # which states no axis
        bpy.ops.wm.obj_import(filepath=str(path), forward_axis="Y", up_axis="Z")
    elif path.suffix == ".glb":
        bpy.ops.import_scene.gltf(filepath=str(path))
    else:
        bpy.ops.wm.usd_import(filepath=str(path), import_subdivision=True)
    return [each for each in bpy.context.scene.objects if each.type == "MESH"]


def described(each):
    """An object's faces, and the point, normal and UV of each corner in world space."""
    mesh = each.data
    matrix = np.array(each.matrix_world)
    points = np.array([mesh.vertices[corner.vertex_index].co for corner in mesh.loops])
    normals = np.array([normal.vector for normal in mesh.corner_normals]) @ np.linalg.inv(matrix[:3, :3])
    return {
        "modifiers": len(each.modifiers),
        "points": (points @ matrix[:3, :3].T + matrix[:3, 3]).tolist(),
        "normals": (normals / np.linalg.norm(normals, axis=1, keepdims=True)).tolist(),
        "uv": [list(uv.vector) for uv in mesh.uv_layers.active.uv],
        "sizes": [face.loop_total for face in mesh.polygons],
        "materials": [mesh.materials[face.material_index].name for face in mesh.polygons],
    }


def look_of(material):
    """The size of the texture that Blender has loaded, or else the colour."""
    images = [node.image for node in material.node_tree.nodes if node.type == "TEX_IMAGE"]
    return list(images[0].size) if base_color(material).is_linked else list(base_color(material).default_value)


def describe(path):
    objects = {each.name: described(each) for each in imported(path)}
    looks = {material.name: look_of(material) for material in bpy.data.materials if material.users}
    Path(f"{path}.json").write_text(json.dumps({"objects": objects, "looks": looks}))


def render(path):
    imported(path)
    scene = bpy.context.scene
    bpy.ops.object.camera_add(location=(2.6, -3, 4.2), rotation=(1.42, 0, 0.3))
    scene.camera = bpy.context.object
    bpy.ops.object.light_add(type="SUN", rotation=(0.9, 0, 0.9))
    bpy.context.object.data.energy = 3
    scene.world = bpy.data.worlds.new("World")
    scene.render.engine = "CYCLES"
    scene.cycles.samples = 16
    scene.cycles.use_denoising = False
    scene.render.resolution_x = scene.render.resolution_y = 400
    scene.render.filepath = f"{path}.png"
    bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    action = {"export": export, "import": describe, "render": render}[sys.argv[1]]
    for argument in sys.argv[2:]:
        action(Path(argument).absolute())
