"""A folder that holds the results of one study: a sweep, or a paper's reproduction.

A record in it says which study that is, and what each of our files held when we wrote it.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from PIL import Image

from hexpatrol.errors import UserError
from hexpatrol.experiments.parallel.job_files import moved
from hexpatrol.files import (
    MEGABYTE,
    atomic_path,
    check_output,
    check_writable,
    file_sha256,
    marked,
    read_bytes,
    user_path,
    write_text,
    writing,
)
from hexpatrol.settings import Settings
from hexpatrol.world.scenario import Scenario

RECORD_NAME = ".hexpatrol.json"
_MAX_RECORD_BYTES = 10 * MEGABYTE

# Version 1 kept no record. Its files are known by their names and their looks.
_SWEEP_PLOT_WIDTHS = (696, 1152, 1608)  # pixels, for one to three panels across
_SWEEP_PLOT = (
    r"(steady|peak|final|lowest|time_to_level_s|(mean|worst)_idleness_s|never_visited|stuck_share)"
    r"(-\d+)?\.png"
)
_FORMATION_PICTURE = (
    r"animation\.gif|"
    r"(one_episode|square_steps|line_steps|habits|obstacles|group_sizes|planner_cost)\.png"
)
_UNRECORDED = {
    "summary.csv": marked(r"\A.*,metric,samples,mean,ci95,baseline,difference,difference_ci95"),
    "episodes.csv": marked(r"\A.*,episode,(steady,peak,final,|steps,capped\n)"),
    "curves.csv": marked(r"\Ascenario,policy,agents,noise,step,mean,sd,stuck_share\n"),
    "claims.csv": marked(r"\Astatement,paper,ours,test,verdict,group\n"),
    "groups.csv": marked(r"\Amethod,shape,seed,layout,.*,corner_share,agreement\n"),
    "planner.csv": marked(r"\Aagents,side,table_size,cpu_s,mean_steps\n"),
    "index.html": marked(r"<th>Claim, and our test of it</th>"),
}


class _Record(Settings):
    version: Literal[1] = 1
    study: str  # a hash of what was asked for
    files: dict[str, str]  # a hash of each


def _unrecorded_results(folder: Path) -> set[Path]:
    files = [path for path in folder.iterdir() if path.is_file()]
    found = {path for path in files if path.name in _UNRECORDED and _UNRECORDED[path.name](path)}
    if folder / "groups.csv" in found:
        found |= {path for path in files if re.fullmatch(_FORMATION_PICTURE, path.name)}
    for path in files if folder / "summary.csv" in found else ():
        if re.fullmatch(_SWEEP_PLOT, path.name) and marked("Matplotlib|Drawn by hexpatrol")(path):
            with Image.open(path) as picture:
                found |= {path} if picture.width in _SWEEP_PLOT_WIDTHS else set()
    return found


def settings_of(scenarios: Iterable[Scenario], base: Path) -> list[str]:
    """For a study's description. Paths start at `base`, so that the whole can be moved."""
    named = (
        moved(scenario, lambda path: Path(os.path.relpath(path, base))) for scenario in scenarios
    )
    return [scenario.model_dump_json(exclude_defaults=True) for scenario in named]


class ResultsFolder:
    """Making one refuses, before the work, a folder in which results would be lost.

    `study` describes in JSON's terms what was asked for, and `names` are the files to come.
    """

    def __init__(
        self,
        path: Path,
        study: object,
        names: Sequence[str],
        inputs: Iterable[Path] = (),
        *,
        replace: bool,
    ) -> None:
        self.path = user_path(path)
        self._study = hashlib.sha256(json.dumps(study).encode()).hexdigest()
        self._names, self._inputs, self._replace = names, list(inputs), replace
        check_writable(self.path / RECORD_NAME)
        self._check()

    def _record(self) -> _Record | None:
        try:
            content = read_bytes(self.path / RECORD_NAME, _MAX_RECORD_BYTES)
            return _Record.model_validate_json(content)
        except (UserError, ValueError):
            return None

    def _check(self) -> set[Path]:
        """Return the results that are there now, less any that the user has changed."""
        record = self._record()
        with writing(self.path):
            if record:
                listed = (p for p in self.path.iterdir() if p.name in record.files and p.is_file())
                ours = {path for path in listed if file_sha256(path) == record.files[path.name]}
            else:
                ours = _unrecorded_results(self.path)
        if ours and not self._replace and not (record and record.study == self._study):
            which = "a different run" if record else "a run whose settings were not recorded"
            raise UserError(
                f"{self.path} holds the results of {which}. Choose another --out, or add --replace."
            )
        for name in self._names:
            check_output(self.path / name, ours.__contains__, self._inputs, replace=self._replace)
        return ours

    @contextmanager
    def rewritten(self) -> Iterator[Path]:
        """Yield a scratch folder. If the block succeeds, its files take the old results' place."""
        with writing(self.path), tempfile.TemporaryDirectory(prefix=".", dir=self.path) as new:
            yield Path(new)
            old = self._check()  # again, since another run may have ended here meanwhile
            files = {name: file_sha256(Path(new, name)) for name in self._names}
            for name in files:
                with atomic_path(self.path / name) as scratch:
                    shutil.copyfile(Path(new, name), scratch)
            inputs = {path.resolve() for path in self._inputs}
            for path in old:
                if path.name not in files and path.resolve() not in inputs:
                    path.unlink()
            record = _Record(study=self._study, files=files)
            write_text(self.path / RECORD_NAME, record.model_dump_json(indent=1))
