// What the kernels of gpu_kernels.cu share with those that gpu_source.py writes.
//
// gpu_source.py defines REAL, THREADS (in a block), TILE (the values that an elementwise block covers), PARTS and
// others. Python's ints arrive as Index and its floats as double.
//
// Grids have one dimension, the only one that holds more than 65,535 blocks. A block works on one trial, and sums
// are taken in a fixed order without atomics, so a trial's bits depend neither on timing nor on its neighbours.
// A kernel waits at one barrier at most: that is all that the host shim in tests/backends can run.

typedef REAL real;
typedef long long Index;
typedef unsigned long long Bits;

// This block's share of the work, when each trial's `size` items are dealt out `width` to a block.
template <int width>
struct Share {
    Index size, trial, first;

    __device__ explicit Share(Index size, unsigned block = blockIdx.x) : size(size) {
        unsigned blocks = (size + width - 1) / width;
        trial = block / blocks;
        first = Index(block % blocks) * width;
    }
};

template <int width = TILE>
struct Tile : Share<width> {
    __device__ explicit Tile(Index size, unsigned block = blockIdx.x) : Share<width>(size, block) {}

    // Call body(index in the trial, index in the stack, the inputs' values there) for each of this thread's places.
    // Neighbouring threads take neighbouring places. A thread loads at all of its places before it runs a body, so
    // that the loads are in flight together: from a plain loop, the compiler leaves most of them behind a store.
    template <int offset = 0, class Body, class... Reals>
    __device__ void each(Body body, const Reals*... inputs) const {
        Index i = this->first + offset + threadIdx.x, at = this->trial * this->size + i;
        if (i >= this->size) return;
        auto when_loaded = [&](Reals... values) {
            if constexpr (offset + THREADS < width) each<offset + THREADS>(body, inputs...);
            body(i, at, values...);
        };
        when_loaded(inputs[at]...);
    }
};

// The arrays of several parameters, passed by value so that one launch serves them all. Those left over have size 0.
struct Parts {
    struct {
        Index size, is_bias, end;  // of one trial's slice; and where its blocks end, with one for each tile
        real* arrays[ARRAYS];
    } of[PARTS];
};

// What rules.py may call, beside CUDA's own functions.
__device__ real where(bool condition, real yes, real no) { return condition ? yes : no; }
__device__ real sign(real x) { return (x > 0) - (x < 0); }
__device__ real maximum(real a, real b) { return a > b || a != a ? a : b; }  // unlike in fmax, NaN wins
__device__ real multiply_add(real a, real b, real c) { return a * b + c; }
[[maybe_unused]] constexpr real tiny = 0;  // a GPU is not slowed by denormal numbers

// 1 - beta^(step + 1), without the cancellation that would call for doubles, which are slow on most cards.
__device__ real warmed_up(real beta, Index step) { return -expm1(real(step + 1) * log(beta)); }
