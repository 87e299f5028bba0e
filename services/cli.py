"""The `online-sgd` command. Exit status: 0 done, 1 failed, 2 wrong usage."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from pydantic import ValidationError

from online_sgd.errors import Error, SettingsError

from . import flags, logs


def main(arguments: Sequence[str] | None = None) -> int:
    # Importing and decoding make many objects and few cycles, so frequent collections only cost time.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names come from data, whatever the locale
    log = logs.configure("text")
    try:
        command, options = flags.parse(sys.argv[1:] if arguments is None else arguments, os.environ)
        logs.configure(options.log_format)
        for warning in flags.misspelt(os.environ):
            log.warning("%s", warning)
        # Imported late, so that help and usage errors do not wait for Numba.
        import_module(f".commands.{command}", __package__).main(options)
        sys.stdout.flush()
    except ValidationError as error:
        log.error("%s", flags.explain(error))
        return 2
    except SettingsError as error:
        log.error("%s", error)
        return 2
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (Error, OSError) as error:
        log.error("%s", error)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
