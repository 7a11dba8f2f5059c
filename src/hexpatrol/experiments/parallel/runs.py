"""Many scenarios at once, cut into jobs for the pool. No result depends on where a job runs."""

import hashlib
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from hexpatrol.errors import UserError
from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.parallel.cluster import on_ray
from hexpatrol.experiments.parallel.fingerprint import code_digest, imported_libraries, noting_reads
from hexpatrol.experiments.parallel.job_files import moved, unpacked
from hexpatrol.experiments.parallel.pool import Arrays, Store, digest, run_jobs
from hexpatrol.experiments.run import Run, prepare
from hexpatrol.files import file_stamps, user_path, writing
from hexpatrol.policies.model_file import SUFFIX
from hexpatrol.resources import models_dir
from hexpatrol.sites.terrain.heights import Terrain
from hexpatrol.sites.terrain.packing import packed, unpacked_terrain
from hexpatrol.world.arena import Arena, build_arena, load_arena, read_site
from hexpatrol.world.scenario import Scenario, is_file_name, split_policy

# Decisions in a job: a second or so of work, which is what an interruption may lose.
DECISIONS_PER_JOB = {"local": 400_000, "position": 400_000, "shared": 10_000}
GRAPH_DECISIONS_PER_JOB = 2_000_000  # most steps there only go on along an edge
MAX_JOBS = 200_000
_NOT_OF_THE_MAP = (
    *("policy", "agents", "noise", "seed", "episodes", "fail", "join"),
    *("steps", "duration_s", "message_loss", "message_delay_steps", "speeds_m_s"),
)


@dataclass(frozen=True)
class _Job:
    scenario: Scenario
    episodes: range
    curves: bool
    companions: tuple[Path, ...]  # what users' Python policies read from their own folders
    files_digest: str
    terrain: Path | None  # the site's, packed: its own files may be far too large to send


def _policy_files(scenario: Scenario) -> list[Path]:
    return [user_path(split_policy(n)[0]) for n in scenario.policy_names if is_file_name(n)]


def _python_files(scenario: Scenario) -> list[Path]:
    return [path.absolute() for path in _policy_files(scenario) if path.suffix == ".py"]


def input_files(scenario: Scenario) -> list[Path]:
    """The site files, policy files and shipped models that a scenario reads. Not the terrain."""
    names = [
        split_policy(n)[0].strip().lower() for n in scenario.policy_names if not is_file_name(n)
    ]
    shipped = [models_dir() / f"{name}{SUFFIX}" for name in names]
    return [*scenario.drawing_paths, *_policy_files(scenario), *filter(Path.is_file, shipped)]


@lru_cache(maxsize=4)
def _arena(scenario: Scenario, terrain: Path | None, marks: object) -> Arena:
    """The marks only keep an edited site out of the cache."""
    if terrain is None:
        return load_arena(scenario)
    site = read_site(scenario.model_copy(update={"terrain": ()}))
    assert site is not None
    return build_arena(scenario, replace(site, terrain=unpacked_terrain(terrain.read_bytes())))


@lru_cache(maxsize=1)
def _packed(terrain: Terrain) -> tuple[Path, bytes]:
    """With a name that changes whenever the heights do."""
    content = packed(terrain)
    return Path(hashlib.sha256(content).hexdigest()), content


def prepare_one_of_many(scenario: Scenario, terrain: Path | None = None) -> Run:
    """Like `prepare`, but scenarios that differ only in their team share a map."""
    defaults = {name: Scenario.model_fields[name].default for name in _NOT_OF_THE_MAP}
    plain = scenario.model_copy(update=defaults)
    marks = digest(plain.drawing_paths), terrain or file_stamps(plain.terrain_files)
    return prepare(scenario, _arena(plain, terrain, marks))


def _companions(scenarios: Sequence[Scenario]) -> tuple[Path, ...]:
    """Watch each Python policy load and take a step, to learn which files it reads.

    They count for all such policies, since a module that two share is read only once.
    """
    found: set[Path] = set()
    # A policy may keep a file for each site or size of team.
    trials = {(name, s.site, s.agents): s for s in scenarios for name in s.policy_names}
    for (name, *_), scenario in trials.items():
        alone = scenario.model_copy(update={"policy": (name,)})
        if not (paths := _python_files(alone)):
            continue
        read: set[Path] = set()
        with noting_reads(paths[0].parent, read), redirect_stdout(sys.stderr):
            run = prepare_one_of_many(alone)
            evaluate(
                replace(run, scenario=alone.model_copy(update={"steps": 1, "duration_s": None})),
                [0],
            )
        found |= read - {*input_files(alone), *alone.terrain_files}
    return tuple(sorted(found))


def _work(job: _Job) -> Arrays:
    files = [*input_files(job.scenario), *job.companions]
    if digest(files) != job.files_digest:
        raise UserError(f"{', '.join(map(str, files))}: not the same as when this run started")
    results = evaluate(prepare_one_of_many(job.scenario, job.terrain), job.episodes)
    curves = {"total_curves": results.total_curves, "stuck_curves": results.stuck_curves}
    return results.metrics | results.by_zone | (curves if job.curves else {})


def _luggage(job: _Job) -> list[Path]:
    terrain = [job.terrain] if job.terrain else []
    return [*job.scenario.drawing_paths, *_policy_files(job.scenario), *job.companions, *terrain]


def _work_on_node(home: Path, job: _Job, contents: Sequence[bytes]) -> Arrays:
    """On copies of the job's files. `home` is the command's working folder."""
    files = dict(zip(_luggage(job), contents, strict=True))
    for path in job.companions:
        # The policy may open it by its full path, which leads to the node's own file.
        if path.is_file() and path.read_bytes() != files[path]:
            raise UserError(f"{path} differs from the sweep's. Update it or remove it there.")
    with unpacked(files, home, [path.parent for path in _python_files(job.scenario)]) as copy_of:
        scenario, companions = moved(job.scenario, copy_of), tuple(map(copy_of, job.companions))
        terrain = job.terrain and copy_of(job.terrain)
        return _work(replace(job, scenario=scenario, companions=companions, terrain=terrain))


def _jobs_of(
    run: Run, curves: bool, companions: tuple[Path, ...], code: str, terrain: Path | None
) -> dict[str, _Job]:
    scenario = run.scenario
    decisions = min(DECISIONS_PER_JOB[spec.sees] for spec in run.policies)
    decisions = GRAPH_DECISIONS_PER_JOB if run.arena.graph else decisions
    size = max(1, decisions // (scenario.agents * run.steps))
    files = digest([*input_files(scenario), *companions])
    settings = scenario.model_dump_json(exclude={"episodes"})
    blocks = [range(scenario.episodes)[i : i + size] for i in range(0, scenario.episodes, size)]
    job = partial(
        _Job, scenario, curves=curves, companions=companions, files_digest=files, terrain=terrain
    )
    return {f"{settings} {block} {curves} {files} {terrain} {code}": job(block) for block in blocks}


class Campaign:
    """Making one raises any `UserError` about the scenarios, before work starts."""

    def __init__(self, scenarios: Sequence[Scenario], *, curves: bool = False) -> None:
        self._jobs: dict[str, _Job] = {}
        self._keys: list[list[str]] = []
        self._users_keys: list[str] = []
        self._terrains: dict[Path, bytes] = {}
        self.omissions: list[dict[str, Any]] = []  # of each scenario's arena
        companions = _companions(scenarios)
        self.inputs = {*companions, *(path for s in scenarios for path in input_files(s))}
        self.inputs |= {path for scenario in scenarios for path in scenario.terrain_files}
        self._libraries = imported_libraries(self.inputs)
        code, users_code = code_digest(), code_digest(self._libraries)
        for scenario in scenarios:
            run = prepare_one_of_many(scenario)
            terrain = None
            if heights := run.arena.ground.terrain:
                terrain, content = _packed(heights)
                self._terrains[terrain] = content
            if any(spec.is_users_code for spec in run.policies):
                jobs = _jobs_of(run, curves, companions, users_code, terrain)
                self._users_keys += jobs
            else:
                jobs = _jobs_of(run, curves, (), code, terrain)
            self._jobs |= jobs
            self.omissions.append(run.arena.omissions())
            self._keys.append(list(jobs))
            if len(self._jobs) > MAX_JOBS:
                raise UserError(f"more than the limit of {MAX_JOBS:,} jobs: run fewer episodes")
        self.reused_jobs = 0

    def __len__(self) -> int:
        return len(self._jobs)

    def run(
        self,
        *,
        store: Store | None = None,
        workers: int | None = None,
        cluster: str | None = None,
        progress: Callable[[int], None] = lambda jobs: None,
    ) -> list[Arrays]:
        """For each scenario, its metrics (and curves), an episode at a time."""

        def count(key: str, was_stored: bool) -> None:
            self.reused_jobs += was_stored
            progress(1)

        elsewhere = None
        if cluster is not None:
            work = partial(_work_on_node, Path.cwd())
            elsewhere = partial(
                on_ray, work, address=cluster, files_of=_luggage, libraries=self._libraries
            )
        with tempfile.TemporaryDirectory(prefix="hexpatrol-") as folder:
            for name, content in self._terrains.items():
                with writing(folder / name):
                    (folder / name).write_bytes(content)
            jobs = {
                key: replace(job, terrain=folder / job.terrain) if job.terrain else job
                for key, job in self._jobs.items()
            }
            done = run_jobs(
                _work, jobs, store=store, workers=workers, elsewhere=elsewhere, progress=count
            )
        if store:
            # A user's policy may read files that we know nothing of, so it is only ever resumed.
            store.discard(self._users_keys)
        return [
            {name: np.concatenate([done[key][name] for key in keys]) for name in done[keys[0]]}
            for keys in self._keys
        ]
