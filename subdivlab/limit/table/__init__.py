"""The patch table, and its builder."""
