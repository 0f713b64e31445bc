// What every packaged program starts with.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOINED_(a, b) a##b
#define JOINED(a, b) JOINED_(a, b)
#define INLINE static inline __attribute__((always_inline))
// For kernels that work on vectors. The hint stops Intel's compiler from vectorising across work-items as well.
#define KERNEL kernel __attribute__((vec_type_hint(float4))) void
