"""Print, as JSON, everything that a program or a script can rely on in the imported version.

Each key is one fact, such as a name, a parameter or a flag. Its value must stay the same.
"""

import asyncio
import enum
import importlib
import inspect
import json
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import click

import swarmscribe
import swarmscribe.integrations
from swarmscribe.cli.main import cli

facts = {}


def is_ours(value):
    return getattr(value, "__module__", "").startswith("swarmscribe")


def add_parameters(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        kind, default = parameter.kind, parameter.default
        if kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            facts[f"{name} takes {kind.description} arguments"] = True
        elif not parameter.name.startswith("_"):
            ways = [f"{name}(#{place})"] * (kind is not parameter.KEYWORD_ONLY)
            ways += [f"{name}({parameter.name}=)"] * (kind is not parameter.POSITIONAL_ONLY)
            facts.update(dict.fromkeys(ways, parameter.name))
            if default is parameter.empty:
                facts[f"{name} requires {parameter.name}"] = True
            else:
                plain = isinstance(default, str | int | float | tuple | None)
                facts[f"{name}: the default of {parameter.name}"] = repr(default) if plain else ""


def add_class(name, cls):
    for base in cls.__mro__[1:]:
        if not is_ours(base) or base.__name__ in swarmscribe.__all__:
            facts[f"{name} is a {base.__name__}"] = True
    if issubclass(cls, enum.Enum):
        facts.update({f"{name}.{member.name}": member.value for member in cls})
        return
    # Such a constructor takes private objects, so no program can call it.
    made_for_users = (cls.__doc__ or "").startswith("Made by `")
    if (is_ours(cls.__init__) or issubclass(cls, tuple)) and not made_for_users:
        add_parameters(name, cls)
    # A program calls a method in the same way whether the class overrides or inherits it.
    for owner in (base for base in cls.__mro__ if base.__module__ != "builtins"):
        for member in (*vars(owner), *vars(owner).get("__annotations__", ())):
            if not member.startswith("_") or member in ("__enter__", "__call__", "__iter__"):
                facts[f"{name}.{member}"] = True
                if inspect.isroutine(value := getattr(cls, member, None)):
                    add_parameters(f"{name}.{member}", value)


def add_module(module):
    for attribute in importlib.import_module(module).__all__:
        name, value = f"{module}.{attribute}", getattr(importlib.import_module(module), attribute)
        facts[name] = True
        if inspect.isclass(value):
            add_class(name, value)
        elif inspect.isfunction(value):
            add_parameters(name, value)


def add_command(name, command):
    facts[name] = True
    context = click.Context(command)
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    for parameter in command.params:
        positional = parameter in arguments
        spellings = [f"#{arguments.index(parameter)}"] if positional else parameter.opts
        for spelling in (*spellings, *parameter.secondary_opts):
            facts[f"{name} {spelling}"] = getattr(parameter, "is_flag", False)
        what = f"{name} {spellings[0]}"
        for choice in getattr(parameter.type, "choices", ()):
            facts[f"{what} accepts {choice}"] = True
        if parameter.multiple or parameter.nargs == -1:
            facts[f"{what} may be repeated"] = True
        if parameter.envvar:
            facts[f"{what} reads ${parameter.envvar}"] = True
        if parameter.required:
            facts[f"{name} requires {spellings[0]}"] = True
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            add_command(f"{name} {inner}", command.get_command(context, inner))


def add_hook_flags():
    """The hook parses its own command line, so its flags are read from its help."""
    usage = subprocess.check_output([sys.executable, "-m", "swarmscribe", "hook", "--help"])
    for flag in re.findall(r"--[\w-]+", usage.decode()):
        facts[f"$ swarmscribe hook takes {flag}"] = True


def add_mcp_tools():
    from swarmscribe.integrations.mcp import create_server

    for tool in asyncio.run(create_server(swarmscribe.Run(fingerprint="any")).list_tools()):
        name = f"the MCP tool {tool.name}"
        facts[name] = True
        facts.update({f"{name}({key}=)": True for key in tool.input_schema["properties"]})
        facts.update({f"{name} requires {k}": True for k in tool.input_schema.get("required", ())})


def add_packaging():
    text = (Path(swarmscribe.__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8")
    project = tomllib.loads(text)["project"]
    facts.update({f"the extra {extra}": True for extra in project["optional-dependencies"]})
    facts.update({f"the program {script}": True for script in project["scripts"]})


add_module("swarmscribe")
for found in pkgutil.iter_modules(swarmscribe.__path__):
    if hasattr(importlib.import_module(name := f"swarmscribe.{found.name}"), "__all__"):
        add_module(name)
for found in pkgutil.iter_modules(swarmscribe.integrations.__path__):
    if not found.name.startswith("_"):
        add_module(f"swarmscribe.integrations.{found.name}")
add_command("$ swarmscribe", cli)
add_hook_flags()
add_mcp_tools()
add_packaging()
print(json.dumps(facts))
