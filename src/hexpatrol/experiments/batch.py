"""The batch simulator: many episodes at once, without ROS."""

from collections.abc import Callable, Sequence

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.experiments.results import Results
from hexpatrol.experiments.run import Run
from hexpatrol.experiments.trace import Trace, step_rows
from hexpatrol.experiments.visits import Visits
from hexpatrol.team.team import Team
from hexpatrol.world import failures
from hexpatrol.world.ground.watch import Watch
from hexpatrol.world.metrics import Tally, curve_steps
from hexpatrol.world.recording import Recording
from hexpatrol.world.worlds import new_world

# Enough rows to hide NumPy's overhead, and few enough to stay in the processor's cache.
BATCH_ROWS = 10_000
BATCH_BYTES = 256_000_000
MAX_CURVE_VALUES = 20_000_000

Progress = Callable[[int], None]  # told how many more steps, of any episode, are done


def _episodes_per_batch(run: Run, tracing: bool) -> int:
    scenario = run.scenario
    copies = 1
    if any(spec.sees == "shared" for spec in run.policies):
        copies = 3
        if scenario.radio_range_m is not None:  # each agent's belief, and its view of that
            copies += 3 * scenario.agents
        elif failures.drops_shared_data(scenario):
            copies += 2 * (scenario.message_delay_steps + scenario.agents)
    episode_bytes = 16 * copies * len(run.arena.grid) + tracing * 40 * run.steps * scenario.agents
    if any(spec.sees == "position" for spec in run.policies):  # its notes of visited cells
        episode_bytes += 8 * scenario.agents * min(3 * run.steps, len(run.arena.grid))
    if any(spec.max_cells for spec in run.policies):  # which keep several numbers for each cell
        episode_bytes += 100 * scenario.agents * len(run.arena.grid)
    if scenario.radio_range_m is not None:  # what each has heard from each
        episode_bytes += 500 * scenario.agents**2
    episode_bytes += Watch.BYTES_A_SPOT * len(run.arena.spots or ())
    return max(1, min(BATCH_ROWS // scenario.agents, BATCH_BYTES // episode_bytes))


def _play(
    run: Run,
    episodes: Sequence[int],
    trace: Trace | None,
    visits: Visits | None,
    progress: Progress,
) -> Results:
    world = new_world(run.arena, run.scenario, episodes)
    team, tally = Team(world, run.policies), Tally(world)
    rows: list[Floats] = []
    for step in range(run.steps):
        before_m = world.positions_m if trace else None
        world.advance(team.decide())
        tally.add()
        progress(len(episodes))
        if visits:
            visits.add(world)
        if trace and before_m is not None:
            rows.append(step_rows(world, before_m))
            if len(episodes) == 1:
                trace.write(episodes[0], step, rows.pop()[0])
    for index, episode in enumerate(episodes):
        for step, step_row in enumerate(rows):
            assert trace is not None
            trace.write(episode, step, step_row[index])
    return Results.of(run, tally, world.invalid_actions)


def evaluate(
    run: Run,
    episodes: Sequence[int] | None = None,
    *,
    trace: Trace | None = None,
    visits: Visits | None = None,
    progress: Progress = lambda steps: None,
) -> Results:
    """Run the given episode numbers, or all of the scenario's."""
    run.check_ideal()
    episodes = range(run.scenario.episodes) if episodes is None else episodes
    limit = MAX_CURVE_VALUES // len(curve_steps(run.steps))
    if len(episodes) > limit:
        raise UserError(f"episodes: the limit is {limit:,} for episodes of {run.steps:,} steps")
    size = _episodes_per_batch(run, bool(trace or visits))
    return Results.join(
        [
            _play(run, episodes[first : first + size], trace, visits, progress)
            for first in range(0, len(episodes), size)
        ]
    )


def record(run: Run, episode: int = 0) -> Recording:
    """Run one episode again, keeping what a picture or a report needs."""
    world = new_world(run.arena, run.scenario, episode, details=True)
    team, recording = Team(world, run.policies), Recording(world)
    for _ in range(run.steps):
        world.advance(team.decide())
        recording.add()
    return recording
