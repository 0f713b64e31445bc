collect_ignore = ["in_blender.py"]  # which runs in Blender's own environment
