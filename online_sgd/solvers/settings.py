"""How a finite data set is solved, and which models each solver can honour. Light to import."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from ..combinations import CURVED, PENALTIES, SMOOTH, changed, flag
from ..settings import Section, Settings

SolverName = Literal["gradient", "newton", "proximal", "sgd", "svrg", "saga"]

NEWTON_WEIGHTS = 4096
CONSTRAINTS = ("l1", "lower", "upper", "radius")
USERS = {
    "solver_step": ("gradient", "proximal", "sgd", "svrg", "saga"),
    "sampling": ("sgd", "svrg", "saga"),
    "snapshot": ("svrg",),
    "snapshot_every": ("svrg",),
}


class SolverSettings(Section):
    solver: SolverName | None = Field(None, description="By default, the quickest that suits the model.")
    epochs: int | None = Field(
        None,
        ge=1,
        description="The most passes: 100 for newton and sgd, 1,000 for svrg and saga, else 10,000.",
    )
    tolerance: float = Field(
        1e-6, ge=0, description="Converged once the scaled gradient is this small beside √objective."
    )
    solver_step: float | None = Field(None, gt=0, description="By default it follows from the data's L.")
    sampling: Literal["importance", "uniform"] = Field(
        "importance", description="Draw examples in proportion to their smoothness, or all alike."
    )
    snapshot: Literal["last", "average", "random"] = Field(
        "last", description="Which of its inner iterates SVRG goes on from."
    )
    snapshot_every: int | None = Field(
        None, ge=1, le=10**9, description="SVRG's inner steps. By default, twice the examples."
    )

    def objections(self, model: Settings) -> Iterator[str]:
        """Why these settings cannot fit that model."""
        solver, loss = self.solver, model.loss_name
        for name, users in USERS.items():
            if solver not in users and getattr(self, name) != SolverSettings.model_fields[name].default:
                yield f"{flag(name)} needs --solver {' or '.join(users)}"
        for name in changed(model, "hidden", "conv"):
            yield f"fit solves linear models; with {flag(name)}, use learn"
        for name in changed(model, "join_seconds", "delay"):
            yield f"fit takes whole examples all at once; with {flag(name)}, use learn"
        runners = [model.vary(runner) for runner in model.race]
        if any(getattr(runner, name) != getattr(model, name) for runner in runners for name in PENALTIES):
            yield "fit solves one objective, so --race cannot vary its penalties or bounds"
        if runners and all(runner.hidden or runner.conv for runner in runners):
            yield "fit solves linear models, and --race names none"
        if solver == "newton" and loss not in CURVED:
            yield f"--solver newton needs a convex loss with a curvature, which {loss} is not"
        if solver not in (None, "newton", "sgd") and loss not in SMOOTH:
            yield f"--solver {solver} needs a bounded curvature, which --loss {loss} lacks: use --solver sgd"
        for name in changed(model, *CONSTRAINTS) if solver in ("gradient", "newton") else ():
            yield f"--solver {solver} cannot honour {flag(name)}, which is not smooth: use --solver proximal"
        if solver in ("svrg", "saga") and model.radius:
            yield f"--solver {solver} moves few weights at once, and --radius ties all: use --solver proximal"

    def choose(self, model: Settings, weights: int, examples: int) -> SolverName:
        """The solver for a model with so many weights. A Hessian costs examples × weights²."""
        if self.solver:
            return self.solver
        small = weights <= 128 or (examples + weights) * weights**2 <= 1e10
        if small and model.loss_name in CURVED and not changed(model, *CONSTRAINTS):
            return "newton"
        return "sgd" if model.loss_name not in SMOOTH else "proximal" if model.radius else "saga"
