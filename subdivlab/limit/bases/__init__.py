"""The polynomial bases of each kind of patch, derived from the rules in mesh/rules/weights.py.

Each is a matrix from a patch's control points to the 16 coefficients of a polynomial:

- regular.py: a regular face, which may have infinitely sharp edges.
- single_crease.py: a regular quad beside a semi-sharp crease.
- powers.py: a face with one extraordinary vertex. sectors.py has the subdivision around that vertex.
- tips.py: bounds on what those leave round the vertex, for queries.
- high_valence.py: the same where the valence is too high for powers.py.
"""
