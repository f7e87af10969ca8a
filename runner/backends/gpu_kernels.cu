// The fused kernels of the CuPy backend. `Backend` in base.py says what each computes.
// They are compiled after gpu_common.cuh.

enum Activation { IDENTITY, RELU, TANH, SIGMOID };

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

// The sum of a block's `values` over this thread's place and those a multiple of `sums` away.
template <int sums>
__device__ real sum_of(const real* values) {
    real sum = values[threadIdx.x % sums];
#pragma unroll 16
    for (int t = sums; t < THREADS; t += sums) sum += values[threadIdx.x % sums + t];
    return sum;
}

// Every thread of the block brings a value. Thread t < `sums` gets the sum over threads t, t + sums, t + 2 sums...
template <int sums>
__device__ real block_sum(real value) {
    __shared__ real values[THREADS];
    values[threadIdx.x] = value;
    __syncthreads();
    return threadIdx.x < sums ? sum_of<sums>(values) : 0;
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
    Tile<LOSS_TILE>(size).each([&](Index, Index at, real got, real wanted) {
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

// Call body(value) for this thread's share of all the parts' values, when each trial has `blocks` blocks.
template <class Body>
__device__ void each_value(const Parts& parts, Index blocks, Body body) {
#pragma unroll
    for (int p = 0; p < PARTS; p++) {
        Index size = parts.of[p].size, first = blockIdx.x % blocks * THREADS + threadIdx.x;
        real* values = parts.of[p].arrays[0] + blockIdx.x / blocks * size;
        for (Index i = first; i < size; i += blocks * THREADS) body(values[i]);
    }
}

// Each block leaves its sum of squares among the trial's `count` sums, from `offset` on.
extern "C" __global__ void add_squares(Parts parts, Index blocks, real* sums, Index count, Index offset) {
    real sum = 0;
    each_value(parts, blocks, [&](real value) { sum += value * value; });
    sum = block_sum<1>(sum);
    if (threadIdx.x == 0) sums[blockIdx.x / blocks * count + offset + blockIdx.x % blocks] = sum;
}

// With a `count` of 1 this block has the whole trial, and `add_squares` has not run.
extern "C" __global__ void clip(
    Parts parts, Index blocks, const real* sums, Index count, const real* limit, real* norms
) {
    __shared__ real values[THREADS];
    Index k = blockIdx.x / blocks;
    real sum = 0;
    if (count == 1) each_value(parts, blocks, [&](real value) { sum += value * value; });
    else for (Index i = threadIdx.x; i < count; i += THREADS) sum += sums[k * count + i];
    values[threadIdx.x] = sum;
    __syncthreads();
    real norm = sqrt(sum_of<1>(values)), scale = limit[k] / norm;
    if (norm > limit[k]) each_value(parts, blocks, [&](real& value) { value *= scale; });
    if (threadIdx.x == 0 && blockIdx.x % blocks == 0) norms[k] = norm;
}

extern "C" __global__ void track_mean(const real* x, double rate, real* mean, real* move, Index rows, Index columns) {
    Share<BAND> band(columns);
    Index column = band.first + threadIdx.x % BAND, at = band.trial * columns + column;
    real sum = 0;
    if (column < columns) {
        for (Index row = threadIdx.x / BAND; row < rows; row += THREADS / BAND) {
            sum += x[(band.trial * rows + row) * columns + column];
        }
    }
    sum = block_sum<BAND>(sum);
    if (threadIdx.x < BAND && column < columns) mean[at] += move[at] = real(rate) * (sum / rows - mean[at]);
}

// The bands run over the visible units, and on over the hidden ones.
extern "C" __global__ void join_phases(
    const real* v_data, const real* h_data, const real* v_model, const real* h_model,
    const real* v_offset, const real* h_offset, real* __restrict__ v, real* __restrict__ h, real* hidden_sums,
    Index rows, Index chains, Index visible, Index hidden
) {
    Share<BAND> band(visible + hidden);
    Index k = band.trial, unit = band.first + threadIdx.x % BAND;
    bool is_hidden = unit >= visible;
    Index columns = is_hidden ? hidden : visible, column = is_hidden ? unit - visible : unit;
    real sum = 0;
    if (column < columns) {
        const real *data = is_hidden ? h_data : v_data, *model = is_hidden ? h_model : v_model;
        real offset = (is_hidden ? h_offset : v_offset)[k * columns + column];
        real data_share = is_hidden ? real(-1) / rows : 1, model_share = is_hidden ? real(1) / chains : 1;
        for (Index row = threadIdx.x / BAND; row < rows + chains; row += THREADS / BAND) {
            real value = row < rows ? (data[(k * rows + row) * columns + column] - offset) * data_share
                                    : (model[(k * chains + row - rows) * columns + column] - offset) * model_share;
            (is_hidden ? h : v)[(k * (rows + chains) + row) * columns + column] = value;
            sum += value;
        }
    }
    sum = block_sum<BAND>(sum);
    if (threadIdx.x < BAND && is_hidden && column < columns) hidden_sums[k * hidden + column] = sum;
}

__device__ real softplus(real x) { return (x < 0 ? 0 : x) + log1p(exp(-abs(x))); }

// A block takes a chain. Its threads share out the hidden units, and then the first goes through the components.
extern "C" __global__ void temper(
    const real* __restrict__ fields, const real* bias, const double* log_shares, const double* log_norms,
    double before, double beta, const Bits* seeds, Index stream, Index step, Index component_stream,
    double* total, real* __restrict__ pattern, Index chains, Index hidden, Index components
) {
    Index k = blockIdx.x / chains, chain = blockIdx.x % chains, first = blockIdx.x * (hidden + components + 1);
    Noise units(seeds[k], stream, step), choice(seeds[k], component_stream, step);
    real gain = 0;
    for (Index j = threadIdx.x; j < hidden; j += THREADS) {
        real field = fields[first + j] + bias[k * hidden + j];
        gain += softplus(real(beta) * field) - softplus(real(before) * field);
        pattern[first + j] = units.uniform(chain * hidden + j) < sigmoid(real(beta) * field) ? beta : 0;
    }
    gain = block_sum<1>(gain);
    if (threadIdx.x > 0) return;

    auto log_weight = [&](Index j, double at) {
        return log_shares[k * components + j] + (1 - at) * (fields[first + hidden + j] - log_norms[k * components + j]);
    };
    double old_top = log_weight(0, before), new_top = log_weight(0, beta), old_sum = 0, new_sum = 0;
    for (Index j = 1; j < components; j++) {
        old_top = log_weight(j, before) > old_top ? log_weight(j, before) : old_top;
        new_top = log_weight(j, beta) > new_top ? log_weight(j, beta) : new_top;
    }
    Index chosen = components - 1;
    for (Index j = components - 1; j >= 0; j--) {
        double chance = exp(log_weight(j, beta) - new_top);
        old_sum += exp(log_weight(j, before) - old_top);
        new_sum += chance;
        if (choice.uniform(chain * components + j) * new_sum < chance) chosen = j;
        pattern[first + hidden + j] = 0;
    }
    pattern[first + hidden + chosen] = 1 - beta;
    double mixture_gain = new_top - old_top + log(new_sum / old_sum);
    total[blockIdx.x] += gain + (beta - before) * fields[first + hidden + components] + mixture_gain;
}
