# A multilayer perceptron, for classification or regression.
#   python -m runner 'model.hidden=[256,128]' model.dropout=0.1
_target_: runner.models.MLP
hidden: [64] # units in each hidden layer; []: a linear model
activation: relu # relu, tanh or sigmoid
dropout: 0.0 # the share of each hidden layer's units dropped at a step
class_weights: null # balanced: each class counts alike in training; or by label, as in {fraud: 10}
