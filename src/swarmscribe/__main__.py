"""The `swarmscribe` program."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"]:  # It runs after every tool call, so it loads no other command.
        from .hosts.hook import main as hook

        hook(sys.argv[2:])
    else:
        from .cli.main import cli

        cli(prog_name="swarmscribe")


if __name__ == "__main__":
    main()
