"""Calling a function in a new process, which has compiled nothing and holds no memory from earlier cases."""

import json
import os
import pickle
import subprocess
import sys

# Where PyOpenCL, PoCL and the drivers of NVIDIA, Intel, AMD and Mesa keep what they have compiled.
CACHE_VARIABLES = [
    "XDG_CACHE_HOME",
    "POCL_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "NEO_CACHE_DIR",
    "cl_cache_dir",
    "AMD_COMGR_CACHE_DIR",
    "MESA_SHADER_CACHE_DIR",
]

SCRIPT = "import json, pickle, sys; print(json.dumps(pickle.load(sys.stdin.buffer)()))"


def in_new_process(call, cache_folder=None):
    """The result of `call()`, which must suit JSON. Compiled kernels are kept in `cache_folder`, if one is given."""
    caches = dict.fromkeys(CACHE_VARIABLES, cache_folder) if cache_folder else {}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], input=pickle.dumps(call), env=os.environ | caches)
    return json.loads(output)
