"""Reading and writing text with whole-array NumPy, a chunk of many lines at a time.

`chunks` cuts a file into `lines`, whose words `numbers` converts. `printing` goes the other way.
"""
