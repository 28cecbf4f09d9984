"""The `swarmscribe` program."""

import gc
import os
import sys
import time


def main() -> None:
    if sys.argv[1:2] == ["hook"]:  # It runs after every tool call, so it loads no other command.
        gc.disable()  # The process is too short to need collections, which take a tenth of it.
        from .hosts.hook import main as hook

        hook(sys.argv[2:], time.process_time())
        # Only the library and logging import `threading`. Without them there is nothing to close,
        # and the reply is flushed, so Python's slow shutdown can be skipped.
        if "threading" not in sys.modules:
            os._exit(0)
        gc.freeze()  # Python would otherwise collect as it exits.
    else:
        from .cli.main import cli

        cli(prog_name="swarmscribe")


if __name__ == "__main__":
    main()
