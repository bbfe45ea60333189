"""Eight one-of-n patterns must pass through three units, so the net invents a code for each."""

import numpy as np

from nanoprop import DeltaRule, Network

patterns = np.eye(8)

net = Network([8, 3, 8], optimizer=DeltaRule(0.5), init=(0, 1), dtype="float64", seed=1)
history = net.train(patterns, patterns, epochs=20_000, shuffle=False, tolerance=0.01)

for epoch in range(0, history.epochs, 500):
    print(f"epoch {epoch + 1:5}: error {history.errors[epoch]:.4f}")
for pattern, code in zip(patterns, net.activations(patterns)[0], strict=True):
    print(pattern.astype(int), "->", code.round(2))
print("Converged" if history.converged else "Did not converge", f"in {history.epochs:,} epochs.")
