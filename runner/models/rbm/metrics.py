"""What an RBM is scored by."""

from runner.metrics import Metric

PSEUDO = Metric("pseudo_likelihood", maximize=True)
EXACT = Metric("log_likelihood", maximize=True, when="end", note="exact")
ESTIMATED = Metric(
    "log_likelihood_ais", maximize=True, when="end", note="estimated", other_side="log_likelihood_reverse"
)
REVERSE = Metric(
    "log_likelihood_reverse", maximize=True, when="end", note="estimated from the other side", other_side=ESTIMATED.name
)
FEATURES = Metric("feature_accuracy", maximize=True, when="end")
