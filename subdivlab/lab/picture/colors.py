"""The colour of each mark. They are middle tones, which show on both white and black."""

CAGE = "#c9822b"
HANDLE = "#fbab1f"
SELECTED = "#22c55e"
LOCKS = {"x": "#ef4444", "y": "#16a34a", "z": "#3b82f6", "normal": "#a855f7"}
SYMMETRY = "#8b9bb4"
WIRE = "#1e293b"

CREASE = "#f0569f"
INFINITE_CREASE = "#d61f69"
EXTRAORDINARY = "#a855f7"
NON_MANIFOLD = "#ff2a1a"

DU = "#ef4444"
DV = "#16a34a"
NORMAL = "#3b82f6"
SECOND_DERIVATIVES = {"duu": "#fb923c", "duv": "#eab308", "dvv": "#84cc16"}
PROBED = "#ffffff"
CONTROL_POINTS = "#06b6d4"  # of a patch or a stencil

PATCH_DEPTH_COLORMAP = "YlGnBu"
