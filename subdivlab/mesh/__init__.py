"""Meshes, their connectivity and their subdivision rules, on the host."""
