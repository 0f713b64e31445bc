"""The exact limit surface."""
