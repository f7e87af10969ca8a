"""Every kernel of every backend against a few lines of plain NumPy."""

import numpy as np
import pytest

from runner.backends import NumPyBackend
from runner.backends.base import Activation, Examples, Layers, Mixture, Noise
from runner.backends.noise import uniforms
from runner.optimizers import SGD, Adam, AdamW, HeavyBall, Parameter, Step

MARGIN, GUARD = 2048, 77
SEEDS = np.array([0, 5, 2**62 - 1], np.uint64)
FUNCTIONS = {  # f, and its slope in terms of its output
    Activation.IDENTITY: (lambda x: x, np.ones_like),
    Activation.RELU: (lambda x: np.maximum(x, 0), lambda y: y > 0),
    Activation.TANH: (np.tanh, lambda y: 1 - y**2),
    Activation.SIGMOID: (lambda x: np.exp(-np.logaddexp(0, -x)), lambda y: y * (1 - y)),
}
sigmoid = FUNCTIONS[Activation.SIGMOID][0]

# One value; part of a block; exactly one tile; and several blocks, the last of them partly filled, whichever way cut.
shapes = pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 7), (2, 32, 32), (3, 259, 37)], ids=str)
activations = pytest.mark.parametrize("activation", Activation, ids=lambda activation: activation.name)


class Rig:
    """Calls kernels on host arrays, which it copies to the backend and back. A write outside an array fails."""

    def __init__(self, backend):
        self.backend, self.generator = backend, np.random.default_rng(0)

    def normal(self, *shape):
        return self.generator.standard_normal(shape).astype(self.backend.dtype)

    def per_trial(self, trials, low, high):
        return self.generator.uniform(low, high, (trials, 1, 1)).astype(self.backend.dtype)

    def run(self, kernel, *arguments):
        """`kernel` is a function, or the name of one of the backend's."""
        placed = {}

        def place(value):
            if isinstance(value, tuple):
                return value._make(map(place, value))
            if isinstance(value, dict):
                return {name: place(each) for name, each in value.items()}
            if not isinstance(value, np.ndarray):
                return value
            if id(value) not in placed:  # an array that is passed twice is one array on the backend too
                padded = np.pad(value.ravel(), MARGIN, constant_values=GUARD)
                placed[id(value)] = value, self.backend.array(padded, value.dtype.name)
            return placed[id(value)][1][MARGIN:-MARGIN].reshape(value.shape)

        with self.backend.active():
            (kernel if callable(kernel) else getattr(self.backend, kernel))(*map(place, arguments))
            for value, padded in placed.values():
                before, inside, after = np.split(self.backend.host(padded), [MARGIN, -MARGIN])
                assert (np.r_[before, after] == GUARD).all(), f"{kernel} wrote outside an array"
                value[...] = inside.reshape(value.shape)

    def update(self, optimizer, settings, w, g, state, step):
        """One step of `optimizer`, with arrays for its float `settings`, `lr` and `momentum` among them."""

        def call(settings, w, g, state):
            stacked = type(optimizer).stack([optimizer] * len(w), self.backend)
            vars(stacked).update(settings)
            stacked.update(Parameter(w, g, state, False), Step(step, stacked.lr, stacked.momentum, self.backend))

        self.run(call, settings, w, g, state)

    def clip(self, gradients, limit):
        def call(gradients, limit, norm):
            self.backend.clipper(list(gradients.values()), limit)(norm)

        self.run(call, dict(enumerate(gradients)), limit, norm := self.normal(len(limit)))
        return norm

    def check(self, got, want):
        """Equal within rounding, on the scale of the largest value, with NaN in the same places."""
        tolerance = {"float32": 5e-6, "float64": 1e-11}[self.backend.dtype]
        np.testing.assert_allclose(got, want, tolerance, tolerance * np.abs(want[np.isfinite(want)]).max(initial=0))


@pytest.fixture(params=["float32", "float64"])
def rig(request, make_backend):
    with np.errstate(invalid="ignore"):
        yield Rig(make_backend(request.param))


def exact(*arrays):
    return [array.astype(np.float64) for array in arrays]


def noise_for(shape, stream=11, step=2**33 + 7):
    """A `Noise`, and the numbers that it names."""
    seeds = SEEDS[: shape[0]].copy()
    numbers = [uniforms(int(seed), stream, step, shape[1] * shape[2]) for seed in seeds]
    return Noise(seeds, stream, step), np.reshape(numbers, shape)


def spoil(array):
    """Put a NaN in the last of several trials. It must show there, and nowhere else."""
    if len(array) > 1:
        array[-1, -1, -1] = np.nan
    return array


@pytest.mark.parametrize("layout", ["plain", "a transposed", "b transposed", "a shared"])
def test_matmul(rig, layout):
    a, b, backend = rig.normal(1 if layout == "a shared" else 3, 5, 7), rig.normal(3, 7, 2), rig.backend
    with backend.active():
        operands = [
            backend.array(x.swapaxes(1, 2)).swapaxes(1, 2) if layout == f"{name} transposed" else backend.array(x)
            for name, x in (("a", a), ("b", b))
        ]
        backend.matmul(*operands, out := backend.array(rig.normal(3, 5, 2)))
        rig.check(backend.host(out), np.matmul(*exact(a, b)))
        backend.matmul(*operands, out, add=True)
        rig.check(backend.host(out), 2 * np.matmul(*exact(a, b)))


@shapes
def test_gather(rig, shape):
    trials, rows, columns = shape
    inputs, targets = rig.normal(41, columns).astype(np.float32), 1e9 + rig.generator.standard_normal(41)
    inputs[::3, ::2] = np.nan
    mean, std, fill = rig.normal(3, trials, columns).astype(np.float32)
    target_mean, target_std = 1e9 + rig.generator.random(trials), 1 + rig.generator.random(trials)
    order = rig.generator.integers(41, size=(trials, rows + 9), dtype=np.int32)
    x, y = rig.normal(*shape), rig.normal(trials, rows, 1)
    rig.run("gather", Examples(inputs, targets, mean, std, fill, target_mean, target_std), order, 4, x, y)
    for k, chosen in enumerate(order[:, 4 : 4 + rows]):
        scaled = (inputs[chosen] - mean[k]) / std[k]
        np.testing.assert_array_equal(x[k], np.where(np.isnan(scaled), fill[k], scaled))
        np.testing.assert_array_equal(y[k, :, 0], np.float32((targets[chosen] - target_mean[k]) / target_std[k]))


@shapes
@activations
def test_activate(rig, shape, activation):
    z, bias = spoil(3 * rig.normal(*shape)), rig.normal(shape[0], 1, shape[2])
    want = FUNCTIONS[activation][0](sum(exact(z, bias)))
    rig.run("activate", z, bias, activation)
    rig.check(z, want)


@activations
def test_activate_saturates(rig, activation):
    z = np.array([[[-np.inf, -1e4, -100, 100, 1e4, np.inf]]], rig.backend.dtype)
    want = FUNCTIONS[activation][0](*exact(z))
    rig.run("activate", z, np.zeros_like(z), activation)
    rig.check(z, want)


@shapes
@activations
def test_activation_gradient(rig, shape, activation):
    function, slope = FUNCTIONS[activation]
    delta, output, sums = spoil(rig.normal(*shape)), function(rig.normal(*shape)), rig.normal(shape[0], 1, shape[2])
    want = delta * slope(*exact(output)).astype(np.float64)
    rig.run("activation_gradient", delta, output, activation, sums)
    rig.check(delta, want)
    rig.check(sums, want.sum(axis=1, keepdims=True))


@shapes
@pytest.mark.parametrize("in_place", [False, True])
def test_dropout(rig, shape, in_place):
    x, (noise, numbers) = spoil(rig.normal(*shape)), noise_for(shape)
    out, want = x if in_place else rig.normal(*shape), exact(x)[0] * (numbers >= 0.3) / 0.7
    rig.run("dropout", x, 0.3, noise, out)
    rig.check(out, want)


def test_noise_is_equal_to_the_last_bit(rig):
    noise, numbers = noise_for((1, 1, 5))
    for number in numbers.ravel():
        for rate in number, np.nextafter(number, np.float32(1)):
            x = np.ones(numbers.shape, rig.backend.dtype)
            rig.run("dropout", x, float(rate), noise, x)
            np.testing.assert_array_equal(x == 0, numbers < rate)


@shapes
def test_sigmoid_sample(rig, shape):
    z, bias, out = spoil(rig.normal(*shape)), rig.normal(shape[0], 1, shape[2]), rig.normal(*shape)
    want, (noise, numbers) = sigmoid(sum(exact(z, bias))), noise_for(shape)
    rig.run("sigmoid_sample", z, bias, noise, out)
    rig.check(z, want)
    np.testing.assert_array_equal(out, numbers < z)


@shapes
@pytest.mark.parametrize("spread", [1, 1000])
def test_cross_entropy(rig, shape, spread):
    trials, rows, classes = shape
    logits, loss = spoil(spread * rig.normal(*shape)), rig.normal(trials)
    labels = rig.generator.integers(classes, size=(trials, rows, 1)).astype(logits.dtype)
    shifted, chosen = exact(logits)[0] - logits.max(axis=2, keepdims=True), labels == np.arange(classes)
    logs = shifted - np.log(np.exp(shifted).sum(axis=2, keepdims=True))
    rig.run("cross_entropy", logits, labels, loss)
    rig.check(loss, -(logs * chosen).sum(axis=2).mean(axis=1))
    rig.check(logits, (np.exp(logs) - chosen) / rows)


def test_cross_entropy_of_an_overflow_is_not_finite(rig):
    logits = np.array([[[np.inf, 0]], [[0, np.inf]], [[-np.inf, 0]]], rig.backend.dtype)
    rig.run("cross_entropy", logits, np.zeros((3, 1, 1), logits.dtype), loss := rig.normal(3))
    assert not np.isfinite(loss).any()


@pytest.mark.parametrize("shape", [*shapes.args[1], (2, 1051, 1001)], ids=str)  # the last has more parts than threads
@pytest.mark.parametrize("in_place", [False, True])
def test_squared_error(rig, shape, in_place):
    output, target, loss = spoil(rig.normal(*shape)), rig.normal(*shape), rig.normal(shape[0])
    gradient, error = output if in_place else rig.normal(*shape), np.subtract(*exact(output, target))
    rig.run("squared_error", output, target, gradient, loss)
    rig.check(loss, np.square(error).mean(axis=(1, 2)))
    rig.check(gradient, 2 * error / error[0].size)


@shapes
def test_track_mean(rig, shape):
    x, (mean, move) = spoil(rig.normal(*shape)), rig.normal(2, shape[0], 1, shape[2])
    want = 0.7 * mean + 0.3 * exact(x)[0].mean(axis=1, keepdims=True)
    before = mean.copy()
    rig.run("track_mean", x, 0.3, mean, move)
    rig.check(mean, want)
    rig.check(move, want - before)


@shapes
def test_join_phases(rig, shape):
    (trials, rows, visible), chains, hidden = shape, 11, 41
    data, model, offsets, out = (
        Layers(rig.normal(trials, count, visible), spoil(rig.normal(trials, count, hidden)))
        for count in (rows, chains, 1, rows + chains)
    )
    v, h = (
        np.concatenate(exact(*phases), axis=1) - offset for *phases, offset in zip(data, model, offsets, strict=True)
    )
    h *= np.repeat([-1 / rows, 1 / chains], [rows, chains])[:, None]
    rig.run("join_phases", data, model, offsets, out, sums := rig.normal(trials, 1, hidden))
    for got, want in (out.visible, v), (out.hidden, h), (sums, h.sum(axis=1, keepdims=True)):
        rig.check(got, want)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 50, 7), (2, 5, 300)], ids=str)
def test_temper(rig, shape):
    (trials, chains, hidden), components, before, beta = shape, 6, 0.25, 0.75
    fields, bias = 2 * rig.normal(trials, chains, hidden + components + 1), rig.normal(trials, 1, hidden)
    mixture, total = Mixture(*exact(*rig.normal(2, trials, 1, components))), *exact(rig.normal(trials, chains))
    field, parts, linear = np.split(*exact(fields), [hidden, -1], axis=2)

    def component_logs(at):
        return mixture.log_shares + (1 - at) * (parts - mixture.log_norms)

    def log_weight(at):
        mixed = np.logaddexp.reduce(component_logs(at), axis=2)
        return np.logaddexp(0, at * (field + bias)).sum(axis=2) + at * linear[:, :, 0] + mixed

    want, pattern = total + log_weight(beta) - log_weight(before), np.zeros_like(fields)
    (noise, for_h), (_, for_z) = noise_for(shape), noise_for((trials, chains, components), stream=19)
    left = np.logaddexp.accumulate(component_logs(beta)[:, :, ::-1], axis=2)[:, :, ::-1]
    chosen = (for_z < np.exp(component_logs(beta) - left)).argmax(axis=2, keepdims=True)
    pattern[:, :, :-1] = 9
    rig.run("temper", fields, bias, mixture, before, beta, noise, 19, total, pattern)
    rig.check(total, want)
    np.testing.assert_array_equal(pattern[:, :, :hidden], beta * (for_h < sigmoid(beta * (field + bias))))
    np.testing.assert_array_equal(pattern[:, :, hidden:], (1 - beta) * (chosen == np.arange(components + 1)))


@shapes
@pytest.mark.parametrize("nesterov", [False, True])
def test_sgd(rig, shape, nesterov):
    w, velocity, since = rig.normal(*shape), 0 * rig.normal(*shape), rig.per_trial(shape[0], 0, 0)
    lr, top, dampening, decay = (rig.per_trial(shape[0], 0.1, 0.9) for _ in range(4))
    (p, v), started = exact(w, velocity), np.zeros(since.shape, bool)
    for step, moving in enumerate([[0, 1, 1], [1, 1, 0], [1, 0, 1], [1, 1, 1]]):  # momentum starts late, or pauses
        g, m = rig.normal(*shape), top * np.reshape(moving[: shape[0]], top.shape).astype(top.dtype)
        full = (spoil(g) if step == 3 else g) + decay * p
        v = np.where(m > 0, np.where(started, m * v + (1 - dampening) * full, full), v)
        p, started = p - lr * np.where(m > 0, full + m * v if nesterov else v, full), started | (m > 0)
        settings = {"lr": lr, "momentum": m, "dampening": dampening, "weight_decay": decay}
        state = {"velocity": velocity, "since": since}
        rig.update(SGD(lr=1, momentum=0.9, nesterov=nesterov), settings, w, g, state, step)
        rig.check(w, p)
        rig.check(velocity, v)
    np.testing.assert_array_equal(since.ravel(), [2, 1, 1][: shape[0]])


@shapes
def test_heavy_ball(rig, shape):
    w, g, velocity = rig.normal(*shape), spoil(rig.normal(*shape)), rig.normal(*shape)
    w[:, 0, 0] = 0  # whose sign is 0
    lr, momentum, l1, l2 = (rig.per_trial(shape[0], 0.1, 0.9) for _ in range(4))
    p, v = exact(w, velocity)
    v = momentum * v - lr * (g + l1 * np.sign(p) + l2 * p)
    settings = {"lr": lr, "momentum": momentum, "l1": l1, "weight_decay": l2}
    rig.update(HeavyBall(lr=1), settings, w, g, {"velocity": velocity}, 0)
    rig.check(velocity, v)
    rig.check(w, p + v)


@shapes
@pytest.mark.parametrize(("decoupled", "amsgrad", "step"), [(False, False, 0), (True, False, 6), (False, True, 5000)])
def test_adam(rig, shape, decoupled, amsgrad, step):
    w, g, mean = rig.normal(*shape), spoil(rig.normal(*shape)), rig.normal(*shape)
    square = rig.normal(*shape) ** 2
    peak = rig.normal(*shape) ** 2 if amsgrad else square
    settings = [rig.per_trial(shape[0], 0.1, 0.9) for _ in range(5)]
    settings[1][1:2], settings[2][0] = 0, 0.9999  # β1 = 0 has no logarithm, and 1 − β2^t is prone to cancel
    lr, b1, b2, eps, decay, p, m, v, top = exact(*settings, w, mean, square, peak)
    full = g + (0 if decoupled else decay) * p
    m, v = b1 * m + (1 - b1) * full, b2 * v + (1 - b2) * full**2
    top = np.maximum(top, v) if amsgrad else v
    p = p * (1 - decoupled * lr * decay) - lr * m / (1 - b1 ** (step + 1)) / (
        np.sqrt(top / (1 - b2 ** (step + 1))) + eps
    )
    named = dict(zip(["lr", "momentum", "beta2", "eps", "weight_decay"], settings, strict=True))
    state = {"mean": mean, "square": square, "peak": peak}
    rig.update((AdamW if decoupled else Adam)(lr=1, amsgrad=amsgrad), named, w, g, state, step)
    for got, want in (w, p), (mean, m), (square, v), (peak, top):
        rig.check(got, want)


@pytest.mark.parametrize(
    "shapes",
    [[(1, 1)], [(5, 7), (1, 7)], [(259, 137), (1, 137), (137, 3)], [(3, 5)] * 19],
    ids=["one value", "one block", "several blocks", "several launches"],
)
def test_clipping(rig, shapes):
    gradients = [rig.normal(4, *shape) for shape in shapes]
    spoil(gradients[0])
    before = exact(*gradients)
    want = np.sqrt(sum(np.square(g).sum(axis=(1, 2)) for g in before))
    limit = np.array([want[0] / 4, 2 * want[1], np.inf, 1], rig.backend.dtype).reshape(-1, 1, 1)
    rig.check(rig.clip(gradients, limit), want)
    for got, g in zip(gradients, before, strict=True):
        rig.check(got[0], g[0] / 4)
        np.testing.assert_array_equal(got[1:3], g[1:3])
    assert np.isnan(gradients[0][3]).any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_on_the_cpu_the_norm_has_numpys_bits(dtype):
    rig = Rig(NumPyBackend(dtype=dtype))
    for size in [*range(1, 300, 7), 1031, 8193, 70_001]:
        gradients = [rig.normal(2, 1, size), rig.normal(2, 3, 5)]
        want = np.sqrt(sum(np.square(g).reshape(2, -1).sum(axis=1) for g in gradients))
        np.testing.assert_array_equal(rig.clip(gradients, np.full((2, 1, 1), np.inf, dtype)), want)


def test_sums_have_the_same_bits_alone_and_in_a_stack(rig):
    x, y, labels = rig.normal(3, 259, 37), rig.normal(3, 259, 37), np.ones((3, 259, 1), rig.backend.dtype)

    def sums(x, y, labels):
        entropy, error, bias_gradient = rig.normal(len(x)), rig.normal(len(x)), rig.normal(len(x), 1, 37)
        rig.run("cross_entropy", x.copy(), labels, entropy)
        rig.run("squared_error", x, y, x.copy(), error)
        rig.run("activation_gradient", x.copy(), y, Activation.TANH, bias_gradient)
        norm = rig.clip([x.copy(), y.copy()], rig.per_trial(len(x), 1, 1))
        return entropy[-1], error[-1], norm[-1], *bias_gradient[-1, 0]

    assert sums(x, y, labels) == sums(x[2:], y[2:], labels[2:])


def test_more_trials_than_a_grid_has_rows(make_backend):
    rig = Rig(make_backend("float32"))
    z, bias = rig.normal(2**16 + 1, 1, 2), rig.normal(2**16 + 1, 1, 2)
    want = z + bias
    rig.run("activate", z, bias, Activation.IDENTITY)
    np.testing.assert_array_equal(z, want)


@pytest.mark.parametrize(("rows", "inner", "columns"), [(3, 5, 7), (64, 64, 64), (67, 131, 70), (100, 65, 193)])
@pytest.mark.parametrize("transposed", ["neither", "bits", "b"])
def test_binary_matmul(rig, rows, inner, columns, transposed):
    bits, b = (rig.normal(2, rows, inner) > 0.3).astype(rig.backend.dtype), rig.normal(2, inner, columns)
    bits[0, 0], bits[0, 1], b[1, -1] = 0, 1, np.nan  # the second trial's NaN must not linger in any table
    bits, b = bits[::-1].copy(), b[::-1].copy()
    backend, out = rig.backend, rig.backend.zeros(2, rows, columns) + 1
    operands = {"bits": bits, "b": b}
    placed = [
        backend.array(x.mT).swapaxes(1, 2) if name == transposed else backend.array(x) for name, x in operands.items()
    ]
    with backend.active():
        backend.binary_matmul(*placed, out)
    rig.check(backend.host(out)[1], np.matmul(*exact(bits[1], b[1])))
    assert np.isnan(backend.host(out)[0]).any()
