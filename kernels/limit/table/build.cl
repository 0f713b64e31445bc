// The kernels that build a patch table, as one program (limit/table/builder.py).

#include "limit/table/classify.cl"
#include "limit/table/split.cl"
#include "limit/table/patches.cl"
