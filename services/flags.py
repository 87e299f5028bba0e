"""From flags, ONLINE_SGD_* variables and a TOML file, in that order of precedence, to a command's options."""

import argparse
import difflib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from online_sgd.combinations import flag
from online_sgd.errors import SettingsError
from online_sgd.settings import Settings

from .settings import COMMANDS, GeneralOptions, ModelOptions

PREFIX = "ONLINE_SGD_"
EPILOG = (
    "A flag such as --log-format is also the key log_format in --config, and the variable "
    f"{PREFIX}LOG_FORMAT. Flags win over variables, and variables over the file."
)


def parse(arguments: Sequence[str], environment: Mapping[str, str]) -> tuple[str, GeneralOptions]:
    """The command's name and its options. Raises SettingsError or ValidationError on bad values."""
    flags = vars(_parser(arguments).parse_args(arguments))
    command = flags.pop("command")
    options = COMMANDS[command]
    fields = {key: field for _, key, field in settings_of(options)}
    config = flags.pop("config", environment.get(f"{PREFIX}CONFIG"))
    variables = {key: value for key in fields if (value := environment.get(PREFIX + key.upper()))}
    flags = {key: ",".join(value) if isinstance(value, list) else value for key, value in flags.items()}
    values = {
        key: _split(value) if isinstance(value, str) and _is_list(fields[key]) else value
        for key, value in ((_read_config(Path(config)) if config else {}) | variables | flags).items()
        if key in fields
    }
    if options.positional and options.positional not in values:
        raise SettingsError(f"{options.positional.upper()} is required")
    if issubclass(options, ModelOptions):
        values["given"] = {key: values.pop(key) for key in Settings.model_fields if key in values}
    return command, options.model_validate(values)


def explain(error: ValidationError) -> str:
    """Name the flag behind each problem. Values are left out, since they may be secrets."""
    problems = []
    for problem in error.errors():
        keys = [str(key) for key in problem["loc"] if key != "given"]
        message = (
            "is required" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
        )
        separator = " " if problem["type"] == "missing" else ": "
        problems.append(f"{flag(keys[0])}{separator}{message}" if keys else message)
    return "; ".join(problems)


def misspelt(environment: Mapping[str, str]) -> Iterator[str]:
    """Variables that nearly name a setting. Others pass, since Kubernetes makes up some with our prefix."""
    ours = [name for name in environment if name.startswith(PREFIX)]
    known = {key.upper() for key in _known_keys()} | {"CONFIG"} if ours else set()
    for name in ours:
        if (key := name.removeprefix(PREFIX)) not in known:
            for match in difflib.get_close_matches(key, known, 1, cutoff=0.8):
                yield f"{name} is not a setting, and is ignored; did you mean {PREFIX}{match}?"


def settings_of(options: type[BaseModel]) -> Iterator[tuple[str, str, FieldInfo]]:
    """Each setting's group in the help, its key and its field."""
    for owner in options.__mro__:
        if owner is ModelOptions:
            yield from settings_of(Settings)
            continue
        group = owner.__name__.removesuffix("Options").removesuffix("Settings").lower() or "model"
        parents = {name for base in owner.__bases__ for name in getattr(base, "model_fields", ())}
        for name in getattr(owner, "model_fields", ()):
            if name not in parents:
                field = options.model_fields[name]
                yield group, field.alias or name, field


def _known_keys() -> set[str]:
    return {key for options in COMMANDS.values() for _, key, _ in settings_of(options)}


def _kinds(field: FieldInfo) -> list[Any]:
    union = get_origin(field.annotation) in (Union, UnionType)
    return (
        [kind for kind in get_args(field.annotation) if kind is not NoneType] if union else [field.annotation]
    )


def _is_list(field: FieldInfo) -> bool:
    return get_origin(_kinds(field)[0]) is tuple


def _split(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="online-sgd",
        description="Learn from a stream one example at a time, exactly once, and serve the predictions.",
        epilog="Try `online-sgd demo`, or `online-sgd COMMAND --help`.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, options in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=options.__doc__,
            description=options.__doc__,
            usage=f"online-sgd {name} {(options.positional or '').upper()} [options]".replace("  ", " "),
            prog=f"online-sgd {name}",
            epilog=EPILOG,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        if name not in arguments[:1]:  # hundreds of flags that cannot be meant
            continue
        command.add_argument("--config", metavar="FILE", help="Read settings from this TOML file.")
        groups: dict[str, Any] = {name: command, "general": command}
        for title, key, field in settings_of(options):
            if title not in groups:
                groups[title] = command.add_argument_group(title)
            if key == options.positional:
                command.add_argument(key, nargs="?", metavar=key.upper(), help=field.description)
            else:
                groups[title].add_argument(flag(key), **argument(field))
    return parser


def argument(field: FieldInfo) -> dict[str, Any]:
    text = (field.description or "").replace("%", "%%")
    kind, *other_kinds = _kinds(field)
    if kind is bool:
        return {"help": text, "action": "store_true" if field.alias else argparse.BooleanOptionalAction}
    if get_origin(kind) is Literal and not other_kinds:
        choices = (choice if choice[0].isalpha() else f'"{choice}"' for choice in get_args(kind))
        text += f" One of: {', '.join(choices)}."
    if not field.is_required() and field.default not in (None, ()):
        default = ",".join(map(str, field.default)) if _is_list(field) else field.default
        text += f" Default: {default}."
    if _is_list(field):
        return {"help": text, "action": "append", "metavar": "A,B"}
    return {"help": text, "metavar": {int: "N", float: "X", Path: "PATH"}.get(kind)}


def _read_config(path: Path) -> dict[str, Any]:
    """One file may serve several commands, so a key is wrong only if no command knows it."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"--config {path}: {error}") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    known = _known_keys()
    for key in values.keys() - known:
        hint = "".join(f'; did you mean "{match}"?' for match in difflib.get_close_matches(key, known, 1))
        raise SettingsError(f'--config {path}: unknown key "{key}"{hint}')
    return values
