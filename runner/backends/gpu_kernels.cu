// The fused kernels of the CuPy backend. `Backend` in base.py says what each computes.
//
// gpu.py defines REAL, THREADS (in a block), TILE (the values that an elementwise block covers) and BAND (the
// columns that a block sums). Python's ints arrive as Index and its floats as double.
//
// Grids have one dimension, the only one that holds more than 65,535 blocks. A block works on one trial, and sums
// are taken in a fixed order without atomics, so a trial's bits depend neither on timing nor on its neighbours.
// A kernel waits at one barrier at most: that is all that the host shim in tests/backends can run.

typedef REAL real;
typedef long long Index;
typedef unsigned long long Bits;

enum Activation { IDENTITY, RELU, TANH, SIGMOID };

// This block's share of the work, when each trial's `size` items are dealt out `width` to a block.
template <int width>
struct Share {
    Index size, trial, first;

    __device__ explicit Share(Index size) : size(size) {
        unsigned blocks = (size + width - 1) / width;
        trial = blockIdx.x / blocks;
        first = Index(blockIdx.x % blocks) * width;
    }
};

struct Tile : Share<TILE> {
    using Share::Share;

    // Call body(index in the trial, index in the stack, the inputs' values there) for each of this thread's places.
    // Neighbouring threads take neighbouring places. A thread loads at all of its places before it runs a body, so
    // that the loads are in flight together: from a plain loop, the compiler leaves most of them behind a store.
    template <int offset = 0, class Body, class... Reals>
    __device__ void each(Body body, const Reals*... inputs) const {
        Index i = first + offset + threadIdx.x, at = trial * size + i;
        if (i >= size) return;
        auto when_loaded = [&](Reals... values) {
            if constexpr (offset + THREADS < TILE) each<offset + THREADS>(body, inputs...);
            body(i, at, values...);
        };
        when_loaded(inputs[at]...);
    }
};

// The numbers of noise.py, bit for bit.
struct Noise {
    Bits key;

    __device__ Noise(Bits seed, Index stream, Index step) : key(mix64(mix64(mix64(seed) ^ stream) ^ step)) {}

    __device__ float uniform(unsigned index) const {
        return (mix32(mix32(index ^ unsigned(key)) + unsigned(key >> 32)) >> 8) * (1.0f / (1 << 24));
    }

    __device__ static Bits mix64(Bits x) {
        x += 0x9E3779B97F4A7C15;
        x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
        x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
        return x ^ (x >> 31);
    }

    __device__ static unsigned mix32(unsigned x) {
        x = (x ^ (x >> 16)) * 0x7FEB352D;
        x = (x ^ (x >> 15)) * 0x846CA68B;
        return x ^ (x >> 16);
    }
};

// Every thread of the block brings a value. Thread t < `sums` gets the sum over threads t, t + sums, t + 2 sums...
template <int sums>
__device__ real block_sum(real value) {
    __shared__ real values[THREADS];
    values[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x < sums) {
#pragma unroll 16
        for (int t = sums; t < THREADS; t += sums) value += values[threadIdx.x + t];
    }
    return value;
}

__device__ real sigmoid(real x) { return 1 / (1 + exp(-x)); }

__device__ real activated(real x, Index activation) {
    if (activation == RELU) return x < 0 ? 0 : x;  // fmax would turn NaN into 0
    if (activation == TANH) return tanh(x);
    return activation == SIGMOID ? sigmoid(x) : x;
}

__device__ real slope(real output, Index activation) {
    if (activation == RELU) return output > 0;
    return activation == TANH ? 1 - output * output : output * (1 - output);
}

// 1 - beta^(step + 1), without the cancellation that would call for doubles, which are slow on most cards.
__device__ real warmed_up(real beta, Index step) { return -expm1(real(step + 1) * log(beta)); }

// The thread that has a row's first input also takes its target.
extern "C" __global__ void gather(
    const float* __restrict__ inputs, const double* targets, const float* mean, const float* deviation,
    const float* fill, const double* target_mean, const double* target_std, const int* __restrict__ order,
    real* __restrict__ x, real* __restrict__ y, Index order_length, Index start, Index columns, Index size
) {
    Tile tile(size);
    Index k = tile.trial;
    const int* rows = order + k * order_length + start;
    tile.each([&](Index i, Index at) {
        Index row = rows[i / columns], column = i % columns, own = k * columns + column;
        float value = inputs[row * columns + column];
        x[at] = value != value ? fill[own] : (value - mean[own]) / deviation[own];
        if (column == 0) y[at / columns] = float((targets[row] - target_mean[k]) / target_std[k]);
    });
}

extern "C" __global__ void activate(real* z, const real* bias, Index activation, Index columns, Index size) {
    Tile tile(size);
    tile.each([&](Index i, Index at, real x) {
        z[at] = activated(x + bias[tile.trial * columns + i % columns], activation);
    }, z);
}

// A block takes BAND columns, and deals their rows out to THREADS / BAND groups of threads.
extern "C" __global__ void activation_gradient(
    real* __restrict__ delta, const real* __restrict__ output, real* __restrict__ bias_gradient,
    Index activation, Index rows, Index columns
) {
    Share<BAND> band(columns);
    Index column = band.first + threadIdx.x % BAND;
    real sum = 0;
    if (column < columns) {
#pragma unroll 4
        for (Index row = threadIdx.x / BAND; row < rows; row += THREADS / BAND) {
            Index at = (band.trial * rows + row) * columns + column;
            if (activation != IDENTITY) delta[at] *= slope(output[at], activation);
            sum += delta[at];
        }
    }
    sum = block_sum<BAND>(sum);
    if (threadIdx.x < BAND && column < columns) bias_gradient[band.trial * columns + column] = sum;
}

extern "C" __global__ void dropout(
    const real* x, real* out, double rate, double scale, const Bits* seeds, Index stream, Index step, Index size
) {
    Tile tile(size);
    Noise noise(seeds[tile.trial], stream, step);
    tile.each([&](Index i, Index at, real value) {
        out[at] = value * (noise.uniform(i) < float(rate) ? 0 : real(scale));
    }, x);
}

extern "C" __global__ void sigmoid_sample(
    real* z, const real* bias, real* out, const Bits* seeds, Index stream, Index step, Index columns, Index size
) {
    Tile tile(size);
    Noise noise(seeds[tile.trial], stream, step);
    tile.each([&](Index i, Index at, real x) {
        real chance = sigmoid(x + bias[tile.trial * columns + i % columns]);
        z[at] = chance;
        out[at] = noise.uniform(i) < chance;
    }, z);
}

// The two losses leave one part for each block, for `add_parts`. Here a thread takes a row: there are few classes.
extern "C" __global__ void cross_entropy(real* logits, const real* labels, Index classes, Index rows, real* parts) {
    Share<THREADS> share(rows);
    real loss = 0;
    if (share.first + threadIdx.x < rows) {
        Index row = share.trial * rows + share.first + threadIdx.x, label = labels[row];
        real* z = logits + row * classes;
        real top = z[0], norm = 0;
        for (Index c = 1; c < classes; c++) top = z[c] > top ? z[c] : top;
        for (Index c = 0; c < classes; c++) norm += exp(z[c] - top);
        loss = log(norm) - (z[label] - top);
        real weight = real(1) / rows, scale = weight / norm;
        for (Index c = 0; c < classes; c++) z[c] = exp(z[c] - top) * scale - (c == label ? weight : 0);
    }
    loss = block_sum<1>(loss);
    if (threadIdx.x == 0) parts[blockIdx.x] = loss / rows;
}

extern "C" __global__ void squared_error(
    const real* output, const real* target, real* gradient, Index size, real* parts
) {
    real loss = 0, scale = real(2) / size;
    Tile(size).each([&](Index, Index at, real got, real wanted) {
        real error = got - wanted;
        loss += error * error;
        gradient[at] = error * scale;
    }, output, target);
    loss = block_sum<1>(loss);
    if (threadIdx.x == 0) parts[blockIdx.x] = loss / size;
}

// One block for each trial: loss = the sum of its `count` parts.
extern "C" __global__ void add_parts(const real* parts, real* loss, Index count) {
    real sum = 0;
    for (Index i = threadIdx.x; i < count; i += THREADS) sum += parts[blockIdx.x * count + i];
    sum = block_sum<1>(sum);
    if (threadIdx.x == 0) loss[blockIdx.x] = sum;
}

extern "C" __global__ void sgd(
    real* w, const real* g, real* velocity, real* since,
    const real* lr, const real* momentum, const real* dampening, const real* weight_decay,
    Index nesterov, Index step, Index size
) {
    Tile tile(size);
    Index k = tile.trial;
    real rate = lr[k], m = momentum[k], damping = dampening[k], decay = weight_decay[k], began = since[k];
    if (m == 0) {
        tile.each([&](Index, Index at, real p, real grad) { w[at] = p - rate * (grad + decay * p); }, w, g);
        return;
    }
    // Other threads may read `since` before or after this write, so both values must mean "the first step".
    bool is_first = began == 0 || began == real(step + 1);
    if (began == 0 && tile.first + threadIdx.x == 0) since[k] = step + 1;
    real share = is_first ? 1 : 1 - damping;
    tile.each([&](Index, Index at, real p, real grad, real v) {
        grad += decay * p;
        velocity[at] = v = m * v + share * grad;
        w[at] = p - rate * (nesterov ? grad + m * v : v);
    }, w, g, velocity);
}

extern "C" __global__ void heavy_ball(
    real* w, const real* g, real* velocity,
    const real* lr, const real* momentum, const real* l1, const real* l2, Index size
) {
    Tile tile(size);
    Index k = tile.trial;
    real rate = lr[k], m = momentum[k], lasso = l1[k], ridge = l2[k];
    tile.each([&](Index, Index at, real p, real grad, real v) {
        real sign = (p > 0) - (p < 0);
        velocity[at] = v = m * v - rate * (grad + lasso * sign + ridge * p);
        w[at] = p + v;
    }, w, g, velocity);
}

extern "C" __global__ void adam(
    real* w, const real* g, real* mean, real* square, real* peak,
    const real* lr, const real* beta1, const real* beta2, const real* eps, const real* weight_decay,
    Index decoupled, Index amsgrad, Index step, Index size
) {
    Tile tile(size);
    Index k = tile.trial;
    real b1 = beta1[k], b2 = beta2[k], epsilon = eps[k];
    real rate = lr[k] / warmed_up(b1, step), unbias = 1 / sqrt(warmed_up(b2, step));
    real coupled = decoupled ? 0 : weight_decay[k], shrink = decoupled ? 1 - lr[k] * weight_decay[k] : 1;
    tile.each([&](Index, Index at, real p, real grad, real m, real v) {
        grad += coupled * p;
        mean[at] = m = b1 * m + (1 - b1) * grad;
        square[at] = v = b2 * v + (1 - b2) * grad * grad;
        if (amsgrad) v = peak[at] = v <= peak[at] ? peak[at] : v;  // this way round, NaN wins
        w[at] = shrink * p - rate * m / (sqrt(v) * unbias + epsilon);
    }, w, g, mean, square);
}
