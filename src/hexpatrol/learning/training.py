"""The loop that every learner runs in: rounds, validation, checkpoints and the learning curve."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from hexpatrol import __version__
from hexpatrol.errors import UserError
from hexpatrol.files import check_output, check_writable, marked
from hexpatrol.policies.model_file import SUFFIX, Model, load_model, save_model
from hexpatrol.reports.figures.style import is_figure, new_figure, save_figure, style_axes
from hexpatrol.reports.model_output import check_model_output
from hexpatrol.reports.tables import write_csv
from hexpatrol.settings import check_version

CHECKPOINT_VERSION = 1
_is_curve = marked(r"\Around,.*,score,best,cpu_s\n")

Row = dict[str, float]


class State(NamedTuple):
    arrays: Mapping[str, NDArray[Any]]
    values: Mapping[str, Any]  # anything that JSON can hold


class Learner(Protocol):
    """A resumed run equals an unbroken one if each round's draws follow from its number."""

    def improve(self, round_index: int) -> None: ...

    def effort(self, rounds: int) -> Row:
        """The work in so many rounds, such as generations. The first is the curve's x axis."""

    def model(self) -> Model:
        """A copy of the present candidate."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


@dataclass(frozen=True)
class TrainingPlan:
    out: Path
    rounds: int
    # All that decides a round's result. It goes into the model, and a checkpoint must match it.
    recipe: Mapping[str, Any]
    command: str
    score_name: str
    stop_at: float | None = None
    restart: bool = False
    replace: bool = False
    inputs: Sequence[Path | str] = ()

    @property
    def checkpoint(self) -> Path:
        return self.out.with_suffix(".checkpoint")

    @property
    def curve_table(self) -> Path:
        return self.out.with_suffix(".curve.csv")

    @property
    def curve_picture(self) -> Path:
        return self.out.with_suffix(".curve.png")

    def ends_after(self, row: Row) -> bool:
        reached = self.stop_at is not None and row["best"] >= self.stop_at
        return reached or row["round"] >= self.rounds


@dataclass
class Outcome:
    best: Model
    curve: list[Row] = field(default_factory=list)  # row 0 is the untrained learner
    resumed_at: int | None = None


def _prefixed(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _under(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    parts = {name: name.partition("/") for name in arrays}
    return {rest: arrays[name] for name, (first, _, rest) in parts.items() if first == prefix}


def _save_checkpoint(plan: TrainingPlan, learner: Learner, outcome: Outcome) -> None:
    state, best = learner.state(), outcome.best
    metadata = {
        "version": CHECKPOINT_VERSION,
        "recipe": plan.recipe,
        "curve": outcome.curve,
        "state": state.values,
        "best": {"task": best.task, "metadata": best.metadata},
    }
    arrays = _prefixed("state", state.arrays) | _prefixed("best", best.arrays)
    save_model(plan.checkpoint, Model("checkpoint", best.kind, arrays, metadata))


def _differences(old: Any, new: Any, name: str = "") -> list[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        was, now = ("the default" if value is None else value for value in (old, new))
        return [] if old == new else [f"{name} {was}, not {now}"]
    return [text for key in old | new for text in _differences(old.get(key), new.get(key), key)]


def _resume(plan: TrainingPlan, learner: Learner) -> Outcome:
    advice = "Choose another --out, or add --replace to discard that run."
    try:
        saved = load_model(plan.checkpoint, "checkpoint")
    except UserError as error:
        raise UserError(f"{str(error).rstrip('.')}. {advice}") from None
    metadata, kind = saved.metadata, learner.model().kind
    check_version(metadata, CHECKPOINT_VERSION, plan.checkpoint)
    changes = _differences(saved.kind, kind, "the learner") or _differences(
        metadata["recipe"], json.loads(json.dumps(plan.recipe))
    )
    if changes:
        raise UserError(f"{plan.checkpoint} was made with {'; '.join(changes[:3])}. {advice}")
    if any(plan.ends_after(row) for row in metadata["curve"][:-1]):
        raise UserError(f"{plan.checkpoint} is already past the end of this run. {advice}")
    learner.restore(State(_under("state", saved.arrays), metadata["state"]))
    best = Model(kind=kind, arrays=_under("best", saved.arrays), **metadata["best"])
    return Outcome(best, metadata["curve"], resumed_at=len(metadata["curve"]) - 1)


def _begin(plan: TrainingPlan, learner: Learner) -> Outcome:
    """Resume, or start afresh. Either way, refuse to replace what another run made."""
    if plan.out.suffix != SUFFIX:
        raise UserError(f"{plan.out}: a model's name must end in {SUFFIX}")
    check_writable(plan.checkpoint, plan.inputs)
    outcome = Outcome(learner.model())
    if plan.checkpoint.exists() and not plan.restart:
        try:
            outcome = _resume(plan, learner)
        except UserError:
            if not plan.replace:
                raise
    # A resumed run only adds rounds. A fresh one may be shorter than the one that made the model.
    resumed = outcome.resumed_at is not None
    same = {**plan.recipe, **({} if resumed else {"command": plan.command})}
    check_model_output(plan.out, outcome.best.task, same, plan.inputs, replace=plan.replace)
    check_output(plan.curve_table, _is_curve, plan.inputs, replace=plan.replace)
    # A model that is there has passed as this run's own, and the picture was saved with it.
    is_picture = marked("Matplotlib|hexpatrol") if plan.out.exists() else is_figure
    check_output(plan.curve_picture, is_picture, plan.inputs, replace=plan.replace)
    return outcome


def _draw_curve(plan: TrainingPlan, curve: list[Row], effort: str) -> None:
    figure = new_figure(6.4, 3.8)
    axes = figure.subplots()
    style_axes(axes, effort.capitalize(), f"Validation: {plan.score_name}")
    spent = [row[effort] for row in curve]
    axes.plot(spent, [row["score"] for row in curve], label="Candidate")
    axes.step(spent, [row["best"] for row in curve], where="post", label="Best so far")
    axes.legend(frameon=False, loc="lower right")
    save_figure(figure, plan.curve_picture)


def train(
    learner: Learner,
    plan: TrainingPlan,
    validate: Callable[[Model], float],
    progress: Callable[[Row], None] = lambda row: None,
) -> Outcome:
    """Train, or carry on from the checkpoint, and save the candidate that validates highest."""
    outcome = _begin(plan, learner)
    curve = outcome.curve
    start_s = time.process_time() - (curve[-1]["cpu_s"] if curve else 0)
    if curve:
        progress(curve[-1])

    while not (curve and plan.ends_after(curve[-1])):
        done = len(curve)
        if done:
            learner.improve(done - 1)
        candidate = learner.model()
        score = best = validate(candidate)
        if curve and not score > curve[-1]["best"]:
            best = curve[-1]["best"]
        else:
            outcome.best = candidate
        cpu_s = round(time.process_time() - start_s, 2)
        curve.append(
            {"round": done, **learner.effort(done), "score": score, "best": best, "cpu_s": cpu_s}
        )
        _save_checkpoint(plan, learner, outcome)
        write_csv(plan.curve_table, curve)
        progress(curve[-1])

    metadata = {
        **outcome.best.metadata,
        **plan.recipe,
        "command": plan.command,
        "score": curve[-1]["best"],
        "score_name": f"{plan.score_name}, on validation episodes",
        "hexpatrol": __version__,
    }
    outcome.best = replace(outcome.best, metadata=metadata)
    save_model(plan.out, outcome.best)
    _draw_curve(plan, curve, next(iter(learner.effort(0))))
    return outcome
