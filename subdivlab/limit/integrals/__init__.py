"""Integrals over the limit surface.

- gauss.py: the rules on one interval.
- shells.py: the connected parts of a surface, each of which is measured from a point of its own.
- cells.py: cutting the patches into cells on which those rules are accurate. All that follows starts from those.
- measures.py: area, volume and centroid. cavities.py says which shells add to the volume, and which take from it.
- winding.py: whether a point is within a shell.
- gradients.py: how those three change with the cage's points.
- quadrature.py: the cells' nodes, as samples with weights.
- elements.py: each patch's mass or stiffness matrix. assembly.py takes those from the control points to the cage.
"""
