"""Meshes of the limit surface."""
