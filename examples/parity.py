"""A xor B xor C, learnt by back-propagation with momentum down to an error threshold."""

from itertools import product

from nanoprop import DeltaRule, Network

inputs = list(product([0, 1], repeat=3))
targets = [a ^ b ^ c for a, b, c in inputs]

net = Network(
    [3, 3, 3, 1], optimizer=DeltaRule(0.2, momentum=0.1), init=(-1, 1), dtype="float64", seed=1
)
history = net.train(inputs, targets, epochs=500_000, shuffle=False, tolerance=1e-5)

print("A B C  target  output")
for row, target, (output,) in zip(inputs, targets, net.predict(inputs), strict=True):
    print(*row, f"{target:7}  {output:.4f}")
print("Converged" if history.converged else "Did not converge", f"in {history.epochs:,} epochs.")
