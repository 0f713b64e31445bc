"""Hierarchical edits, and how they are addressed.

kinds.py       the edits that users make, which name vertices and faces by their numbers
addresses.py   naming vertices by corners instead, which is how an edit gets into any other numbering
paths.py       RenderMan's way to write a face or a corner down
sharpening.py  what a sharpness edit does
hiding.py      what a hole edit does
hierarchy.py   what all of a cage's sharpness and hole edits make of each level
"""
