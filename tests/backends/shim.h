// Enough of CUDA to run gpu_kernels.cu on the host, one thread after another.
//
// A thread that reaches the barrier runs the rest of its block from there, further up the same stack. So every
// thread arrives before any leaves, at no cost in context switches, but a kernel can have only one barrier.

// The compiler's own functions, since <math.h> takes longer to read than a rule takes to compile.
#define MATH(name, own)                                                           \
    template <class... More> float name(float x, More... y) { return __builtin_##own##f(x, y...); } \
    template <class... More> double name(double x, More... y) { return __builtin_##own(x, y...); }
MATH(abs, fabs) MATH(exp, exp) MATH(expm1, expm1) MATH(log, log) MATH(log1p, log1p) MATH(pow, pow) MATH(sqrt, sqrt)
MATH(tanh, tanh)

#define __global__
#define __device__ inline
#define __shared__ static

static struct { unsigned x; } blockIdx, threadIdx;
static struct {
    void (*kernel)(void*);
    void* arguments;
    unsigned threads, started, arrived;
} block;

static void run_waiting_threads() {
    while (block.started < block.threads) {
        threadIdx.x = block.started++;
        block.kernel(block.arguments);
    }
}

static void __syncthreads() {
    unsigned thread = threadIdx.x;
    block.arrived++;
    run_waiting_threads();
    threadIdx.x = thread;
}

// Returns whether, in every block, either no thread met a barrier or each met one.
template <class Call>
static bool launch(unsigned blocks, unsigned threads, Call call) {
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        block = {[](void* call) { (*static_cast<Call*>(call))(); }, &call, threads, 0, 0};
        run_waiting_threads();
        if (block.arrived != 0 && block.arrived != threads) return false;
    }
    return true;
}
