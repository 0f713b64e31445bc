"""A state as arrays of triangles, lines and dots, ready for a browser or a figure."""
