"""Meshes of the limit surface.

choice.py         which of the two kinds a call asks for
uniform.py        a refined mesh, moved onto the limit (split_normals.py finds where it has several normals)
adaptive.py       triangles within a tolerance, in these steps:
    targets.py        the limits that they must keep
    cells.py          the pieces of the surface that are meshed, and how those join (outlines.py finds them)
    poles.py          those of their sides that are only a point
    survey.py         how densely each must be sampled, from its curvature
    dicing.py         samples and triangles at those densities (triangulation.py holds them)
    checking.py       which triangles fail (traits.py has what that needs of each face)
    splitting.py      halving their edges, after which they are checked again
    welding.py        the finished mesh's arrays (vectors.py fetches its points and normals)

Both kinds use shape.py and texture.py for displacement, kinks.py to split normals, and finished.py for the `Mesh`.
"""
