// A check that is made while compiling, for sizes that Python works out and a kernel relies on.

// OpenCL C 1.2 has no static assertion. But an array of negative length is an error, whose message gives the name.
#define COMPILE_TIME_CHECK(name, condition) typedef char name[(condition) ? 1 : -1]
