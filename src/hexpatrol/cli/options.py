"""The flags that commands share, made from the scenario schema so that none is written twice."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from hexpatrol.files import REPLACE_DESCRIPTION
from hexpatrol.nodes.settings import Layout, Pace, describe
from hexpatrol.reports.outputs import DESCRIPTIONS
from hexpatrol.settings import Settings
from hexpatrol.world.run_options import RUN_OPTIONS, SCENARIO_DESCRIPTION
from hexpatrol.world.scenario import listed

Command = Callable[..., None]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
ReplaceFlag = Annotated[bool, typer.Option("--replace", help=REPLACE_DESCRIPTION)]
Workers = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="Processes. Default: one a core.")
]


def _adds_flags(
    argument: str, flags: Mapping[str, Any], only_given: bool = False
) -> Callable[[Command], Command]:
    """Replace a command's `argument` with `flags`. It then gets their values in a dict."""

    def decorate(command: Command) -> Command:
        def with_flags(**values: Any) -> None:
            gathered = {name: values.pop(name) for name in flags}
            if only_given:
                gathered = {name: value for name, value in gathered.items() if value is not None}
            command(**values, **{argument: gathered})

        kind = inspect.Parameter.KEYWORD_ONLY
        parameters = []
        for parameter in inspect.signature(command).parameters.values():
            if parameter.name == argument:
                parameters += [
                    inspect.Parameter(name, kind, default=None, annotation=annotation)
                    for name, annotation in flags.items()
                ]
            else:
                parameters.append(parameter.replace(kind=kind))
        with_flags.__doc__ = command.__doc__
        with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
        vars(with_flags)["__signature__"] = inspect.Signature(parameters)
        return with_flags

    return decorate


def _flag(name: str, kind: Any, metavar: str, description: str) -> Any:
    option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=description)
    return Annotated[kind | None, option]


def run_options(without: Iterable[str] = ()) -> Callable[[Command], Command]:
    """Give a command the run options, as `options`, for `scenario_from_options`."""
    flags = {"scenario": _flag("scenario", str, "NAME|FILE", SCENARIO_DESCRIPTION)}
    for name, option in RUN_OPTIONS.items():
        kind = list[str] if option.repeats else str
        flags[name] = _flag(name, kind, option.metavar, option.description)
    return _adds_flags("options", {name: flags[name] for name in flags if name not in without})


def output_options(command: Command) -> Command:
    """Give a command the output files, as `files`, for `Outputs`."""
    flags = {name: _flag(name, Path, "FILE", text) for name, text in DESCRIPTIONS.items()}
    return _adds_flags("files", flags)(command)


def settings_options(
    model: type[Settings], argument: str = "options", /, **metavars: str
) -> Callable[[Command], Command]:
    """Give a command a flag for each named field of `model`, and those given as `argument`."""
    flags = {}
    for name, metavar in metavars.items():
        field = model.model_fields[name]
        shown = ",".join(map(str, listed(field.default))).replace("None", "none")
        default = "" if field.default is None else f"  [default: {shown}]"
        note = "  [required]" if field.is_required() else default
        flags[name] = _flag(name, str, metavar, f"{field.description}{note}")
    return _adds_flags(argument, flags, only_given=True)


def node_options(command: Command) -> Command:
    """Give a command that runs a simulation's nodes their settings, as `placement`."""
    texts = describe(Pace) | describe(Layout)
    flags = {
        "rate": _flag("rate", str, "R", texts["rate"]),
        "record": _flag("record", str, "DIR", texts["record"]),
        "namespace": _flag("namespace", str, "NAME", texts["namespace"]),
        "network": _flag("network", bool, "", texts["network"]),
        "external": _flag("external", str, "N,N", texts["external"]),
        "paused": _flag("paused", bool, "", texts["paused"]),
        "start_deadline": _flag("start_deadline", str, "S", texts["start_deadline"]),
        "action_deadline": _flag("action_deadline", str, "S", texts["action_deadline"]),
    }
    return _adds_flags("placement", flags)(command)
