"""Turns a policy's name, class, Python file or model file into something that can be run."""

import importlib
import importlib.util
import inspect
import json
import pkgutil
import reprlib
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, get_args

from pydantic import create_model

from hexpatrol.errors import UserError, unknown_name
from hexpatrol.files import user_path
from hexpatrol.policies import builtin
from hexpatrol.policies.base import Briefing, ModelPolicy, Policy, Sight
from hexpatrol.policies.model_file import SUFFIX, load_model
from hexpatrol.resources import models_dir
from hexpatrol.settings import Settings, validate
from hexpatrol.world.scenario import Noise, Scenario, is_file_name, split_policy

if TYPE_CHECKING:
    from hexpatrol.world.arena import Arena

_CLASS_SOURCE = "<class>"  # lives in one process only, so nothing can find it again


@dataclass(frozen=True)
class PolicySpec:
    name: str  # for people
    source: str  # what `find_policy` takes to find it again, from any folder
    sees: Sight
    default_noise: Noise
    create: Callable[[Briefing], Policy]
    needs_hexes: bool = False
    max_cells: int | None = None

    @property
    def origin(self) -> str:
        """The source, without its parameters."""
        return split_policy(self.source)[0]

    @property
    def is_file(self) -> bool:
        return self.origin.endswith(".py")

    @property
    def is_users_code(self) -> bool:
        return self.is_file or self.source == _CLASS_SOURCE

    def objection(self, arena: "Arena") -> str:
        """Why it cannot run on this map, or nothing."""
        if arena.graph and (self.needs_hexes or self.sees == "local"):
            why = " (it sees only the hexes around it)" * (self.sees == "local")
            return f"{self.name} needs hexes{why}, and {arena.ground.name} is a graph"
        if self.max_cells and len(arena.grid) > self.max_cells:
            return f"{self.name} takes up to {self.max_cells:,} cells, not {len(arena.grid):,}"
        return ""


def _spec(name: str, source: str, policy: type[Policy], **given: Any) -> PolicySpec:
    create = partial(policy, **given) if given else policy
    traits = policy.sees, policy.default_noise, create, policy.needs_hexes, policy.max_cells
    return PolicySpec(name, source, *traits)


def builtin_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(builtin.__path__))


def describe_failure(error: BaseException, source: str) -> str:
    """One line that points into the user's own file."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == source]
    place = f"{source}, line {lines[-1]}" if lines else source
    return f"{place}: {type(error).__name__}: {error}"


def _policy_class(module: ModuleType, source: str) -> type[Policy]:
    found: set[type[Any]] = {
        member
        for _, member in inspect.getmembers(module, inspect.isclass)
        if Policy in member.__mro__  # Python 3.10 lists type aliases too, which issubclass refuses
        and f"{member.__module__}.".startswith(f"{module.__name__}.")
        and not inspect.isabstract(member)
    }
    found = {each for each in found if not each.__name__.startswith("_")} or found
    if len(found) != 1:
        raise UserError(
            f"{source}: must define exactly one subclass of hexpatrol.policies.Policy with an "
            f"act method (or of PlacePolicy, with choose), not {len(found)}"
        )
    return _checked(found.pop(), source)


def _checked(policy: type[Policy], source: str) -> type[Policy]:
    for attribute, allowed in (("sees", get_args(Sight)), ("default_noise", get_args(Noise))):
        if getattr(policy, attribute) not in allowed:
            raise UserError(
                f"{source}: {unknown_name(attribute, getattr(policy, attribute), allowed)}"
            )
    return policy


def _builtin_class(name: str) -> type[Policy]:
    return _policy_class(importlib.import_module(f"{builtin.__name__}.{name}"), name)


def _name_of(path: Path) -> str:
    """A file's results must not pass for a built-in policy's."""
    return path.name if path.stem.lower() in builtin_names() else path.stem


def _from_python(path: Path) -> PolicySpec:
    spec = importlib.util.spec_from_file_location(f"hexpatrol_user_policy_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            spec.loader.exec_module(module)
    except Exception as error:
        raise UserError(describe_failure(error, str(path))) from None
    policy = _policy_class(module, str(path))
    return _spec(_name_of(path), str(path), policy)


def _from_model(path: Path, source: str) -> PolicySpec:
    model = load_model(path, "patrol")
    policy = _builtin_class(model.kind) if model.kind in builtin_names() else Policy
    if not issubclass(policy, ModelPolicy):
        raise UserError(f"{path}: this hexpatrol cannot run a model of kind '{model.kind}'")
    try:
        policy.check(model)
    except ValueError as error:
        raise UserError(f"{path}: not a usable {model.kind} model: {error}") from None
    name = _name_of(path) if is_file_name(source) else source
    return _spec(name, source, policy, model=model)


def from_class(policy: object) -> PolicySpec:
    if not (isinstance(policy, type) and issubclass(policy, Policy)):
        raise UserError(
            "policy: give a name, a file or a subclass of hexpatrol.Policy (the class, not an "
            f"instance), not {reprlib.repr(policy)}"
        )
    name = policy.__name__
    if name.lower() in builtin_names():  # its results must not pass for that one's
        name = f"{policy.__module__}.{name}"
    _checked(policy, name)
    return _spec(name, _CLASS_SOURCE, policy)


def with_parameters(spec: PolicySpec, parameters: Mapping[str, Any]) -> PolicySpec:
    """The policy with more arguments for its constructor, which its name then shows."""
    signature = inspect.signature(spec.create)
    try:
        signature.bind(None, **parameters)
        if "model" in parameters and not spec.is_users_code:
            raise TypeError("give a model's file in place of the name")
    except TypeError as error:
        raise UserError(f"parameters: the constructor of {spec.name}: {error}") from None
    if not spec.is_users_code:  # whose annotations state their ranges
        types: Any = {name: (signature.parameters[name].annotation, ...) for name in parameters}
        model = create_model("Parameters", __base__=Settings, **types)
        validate(model, parameters, f"parameters of {spec.name}")
    shown = ", ".join(f"{name}={reprlib.repr(value)}" for name, value in parameters.items())
    return replace(spec, name=f"{spec.name}({shown})", create=partial(spec.create, **parameters))


def _parameter(text: str) -> Any:
    with suppress(ValueError):
        if isinstance(value := json.loads(text.lower()), int | float):
            return value
    with suppress(ValueError):
        return float(text)
    return text


def find_policy(source: str) -> PolicySpec:
    """A name or a file, and any parameters, as in `sebs:saturation=9:shortest_m=2`."""
    name_or_file, tail = split_policy(source)
    spec, pairs = _find(name_or_file), [pair.split("=") for pair in tail.split(":")[1:]]
    written = {name.strip(): text.strip() for name, text in pairs}
    if len(written) < len(pairs):
        raise UserError(f"policy: {source!r:.80} gives a parameter twice")
    if not written:
        return spec
    spec = with_parameters(spec, {name: _parameter(text) for name, text in written.items()})
    return replace(spec, source=spec.source + "".join(f":{n}={v}" for n, v in written.items()))


def _find(name_or_file: str) -> PolicySpec:
    if is_file_name(name_or_file):
        path = user_path(name_or_file).absolute()
        if not path.is_file():
            raise UserError(f"{name_or_file}: no such policy file")
        return _from_python(path) if path.suffix == ".py" else _from_model(path, str(path))
    name = name_or_file.strip().lower()
    if name not in builtin_names():
        for path in models_dir().glob(f"*/*{SUFFIX}"):
            if path.stem == name:
                load_model(path, "patrol")  # says which task it is for
        raise UserError(unknown_name("policy", name_or_file, builtin_names()))
    policy = _builtin_class(name)
    if issubclass(policy, ModelPolicy):
        return _from_model(models_dir() / f"{name}{SUFFIX}", name)
    return _spec(name, name, policy)


def team_policies(scenario: Scenario) -> list[PolicySpec]:
    """Each agent's policy: those of the scenario, dealt out in turn."""
    names = scenario.policy_names
    specs = {name: find_policy(name) for name in names}
    return [specs[names[agent % len(names)]] for agent in range(scenario.agents)]
