"""Which schedule trains a JAX model best on digits?  Run: python examples/jax_mlp.py"""

import jax
import optax

import runner


def losses(weights, x, y):
    logits = jax.nn.gelu(x @ weights["hidden"]) @ weights["output"]
    return optax.softmax_cross_entropy_with_integer_labels(logits, y)


def fit(trial):
    first, second, order = jax.random.split(jax.random.key(trial.seed), 3)
    start = jax.nn.initializers.lecun_normal()
    weights = {"hidden": start(first, (64, 64)), "output": start(second, (64, 10))}
    optimizer = trial.optimizer.optax()
    x, y = jax.numpy.asarray(trial.data.train.x), jax.numpy.asarray(trial.data.train.y)

    def step(state, batch):
        weights, memory = state
        loss, gradients = jax.value_and_grad(lambda w: losses(w, x[batch], y[batch]).mean())(weights)
        updates, memory = optimizer.update(gradients, memory, weights)
        return (optax.apply_updates(weights, updates), memory), loss

    batches = jax.random.randint(order, (len(trial.schedule), 32), 0, len(x))
    (weights, _), curve = jax.lax.scan(step, (weights, optimizer.init(weights)), batches)
    for number, loss in enumerate(curve.tolist()):
        trial.log(number, {"train/loss": loss})

    val, test = trial.data.val, trial.data.test
    return {"val/loss": losses(weights, val.x, val.y), "test/loss": losses(weights, test.x, test.y)}


if __name__ == "__main__":
    schedules = ["constant", "linear", "one_cycle"]
    print(runner.compare(model=fit, optimizer="adamw", schedules=schedules, train={"steps": 300}, seeds=10))
