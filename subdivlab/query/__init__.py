"""Rays, nearest points and fitting, on the limit surface itself."""
