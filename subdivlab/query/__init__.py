"""Rays and nearest points, on the limit surface itself.

Patches are cut into cells (cells.py), and each surface has a bottom-level BVH over its cells (bottom_level.py). A scene
has a top-level BVH over its instances (top_level.py). Queries are sorted (order.py) and then run in short launches
(slices.py). kernels/query/search.cl is the search that rays and nearest points share.
"""
