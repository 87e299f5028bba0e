"""Draw the plots of docs/methods.md: python -m benchmarks.methods_plots"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from . import methods_experiments as experiments

FOLDER = Path(__file__).parent.parent / "docs" / "plots"
GAP = "f(w) − f*"


def curve(axes, label, x, y, bound=None):
    (line,) = axes.plot(x, y, label=label)
    if bound is not None:
        axes.plot(x, bound, "--", color=line.get_color(), linewidth=1)


def steps(left, right):
    for step, size in [(0.04, 1), (0.02, 1), (0.04, 4)]:
        curve(left, f"α = {step}, batch of {size}", *experiments.constant_step(step, size))
    curve(right, "β = 2/μ, γ = 20", *experiments.decaying_step())
    left.set(
        title="A constant step stops at a floor", xlabel="updates", ylabel=GAP, xscale="log", yscale="log"
    )
    right.set(title="β/(k+γ) goes on, like 1/k", xlabel="updates", xscale="log", yscale="log")
    right.sharey(left)
    right.set_ylim(3e-5, 4)


def averages(left, right):
    for name, gaps in experiments.averages().items():
        curve(left, name, *gaps)
    left.set(title="Averages at a constant step", xlabel="updates", ylabel=GAP, xscale="log", yscale="log")
    for step in (0.2, 0.1, 0.05):
        updates, _, means = experiments.network_gradients(step)
        curve(right, f"α = {step}", updates, means)
    right.set(
        title="A sigmoid network", xlabel="updates K", ylabel="mean ‖∇f‖² up to K", xscale="log", yscale="log"
    )


def solvers(left, right):
    for name, result in experiments.variance_reduction().items():
        curve(left, name, *result)
    left.set(title="Variance reduction", xlabel="epochs", ylabel=GAP, yscale="log", ylim=(1e-14, 1e5))
    best = experiments.polynomial(0.028, solver="newton")[1]
    smoothness = experiments.polynomial(0.028, solver="gradient", epochs=1)[1].constants["L"]
    for factor in (1, 1.9, 2.1):
        fit = experiments.polynomial(0.028, solver="gradient", solver_step=factor / smoothness, epochs=40)[1]
        curve(right, f"gradient, step {factor}/L", *experiments.history(fit))
    right.plot(*experiments.history(best), "o-", label="Newton")
    right.axhline(best.objective, color="grey", linewidth=0.5)
    right.set(title="Ridge on a polynomial of degree 9", xlabel="epochs", ylabel="objective", yscale="log")
    right.set_ylim(top=1)


def penalties(left, right):
    (x, y), grid = experiments.noisy_points(), np.linspace(-1, 11, 300)[:, None]
    for ridge in (0, 0.001, 0.028, 0.1):
        curve(
            left, f"λ = {ridge}", grid, experiments.polynomial(ridge, solver="newton")[0].predict_many(grid)
        )
    for lasso in (0.01, 1, 10, 100):
        model, _ = experiments.polynomial(lasso=lasso, solver="proximal", epochs=100_000)
        curve(
            right,
            f"λ = {lasso}: {experiments.powers_used(model)} of 9 powers",
            grid,
            model.predict_many(grid),
        )
    for axes, title in ((left, "Ridge"), (right, "Lasso")):
        axes.plot(x, y, ".", color="black", markersize=3)
        axes.set(title=title, xlabel="x", ylabel="y", ylim=(y.min() - 8, y.max() + 14))


def main():
    FOLDER.mkdir(exist_ok=True)
    for draw in (steps, averages, solvers, penalties):
        figure = Figure((10, 3.8), layout="constrained")
        draw(*figure.subplots(1, 2))
        for axes in figure.axes:
            axes.legend(fontsize="small", ncols=1 + (len(axes.lines) > 6))
            axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(FOLDER / f"{draw.__name__}.png", dpi=100)


if __name__ == "__main__":
    main()
