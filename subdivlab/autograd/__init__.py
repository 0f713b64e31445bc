"""All that knows PyTorch. The other packages reach it through subdivlab/tensors.py, once a tensor has arrived.

Its modules import PyTorch, so each is imported only when one of these names is first used.
"""

from functools import cache

from subdivlab.lazy import on_first_use

_MODULE_OF = {
    "as_constant": "conversion",
    "has_derivatives": "conversion",
    "untraced_caller": "dynamo",
    "area": "integrals",
    "volume": "integrals",
    "centroid": "integrals",
    "refine": "refinement",
    "refine_transposed": "refinement",
    "apply_table": "stencils",
    "evaluate_stencils": "stencils",
    "FollowedTensor": "surface",
    "evaluate": "surface",
    "look_up": "surface",
    "find_closest": "closest",
    "cast_rays": "raycast",
    "tessellate": "tessellation",
}

__getattr__ = cache(on_first_use(__name__, _MODULE_OF))
