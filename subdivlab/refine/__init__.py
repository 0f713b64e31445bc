"""Uniform refinement on a device."""
