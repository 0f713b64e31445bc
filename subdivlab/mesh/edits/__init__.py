"""Hierarchical edits, and how they are addressed."""
