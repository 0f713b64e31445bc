// What the compiler (compute/compiler.py) puts before every packaged file.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Two names as one, after any macros in them are expanded: JOINED(REAL, 4) is float4 or double4.
#define JOINED(a, b) JOINED_AS_GIVEN(a, b)
#define JOINED_AS_GIVEN(a, b) a##b

#define INLINE static inline __attribute__((always_inline))

// For kernels that work on vectors. The hint stops Intel's compiler from vectorising across work-items as well.
#define KERNEL kernel __attribute__((vec_type_hint(float4))) void

// Unlike min and max, these are constants if their arguments are.
// Unlike fmin and fmax, each is one instruction on a CPU.
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
