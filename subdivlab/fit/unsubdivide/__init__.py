"""Finding the cage that a mesh was subdivided from.

unsubdivide.py  the function itself, which takes the steps below in turn
candidates.py   the cages that the connectivity allows, level by level
reversal.py     the subdivision rules run backward, for a first guess at a cage's values
search.py       which of the candidates is taken
pairing.py      its faces, and which of the mesh's corners each refined corner is
tags.py         its creases, corners and holes, and the mesh's own edits
solving.py      its values by least squares, and edits for what those leave
rounding.py     how much of that is only rounding
limit.py        its values, if the mesh was moved to the limit surface
points.py       its points, and the rules that they were made with
attributes.py   its UVs and other attributes
"""
