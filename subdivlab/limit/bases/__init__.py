"""The polynomial bases of each kind of patch."""
