"""The one loop behind every recursive identifier. All that depends on the graph is in the kernels it calls.

For each sample: `step` predicts on a spare copy of the state, a gain rule moves theta, `project` turns theta into
admissible parameters, and `step` advances the state with those. A regressor that does not depend on the estimate
is `fixed`, and is computed a block of samples at a time.
"""
