"""The command line: the only code that prints or exits. Each module here has one `command`."""

import importlib
import os
import signal
import sys
import threading
from typing import Any, NoReturn

import click

from segtool import __version__
from segtool.errors import SegtoolError

# Listed here so that `segtool --help` imports none of them.
COMMANDS = {
    "run": "Segment images into an output folder.",
    "profiles": "List the built-in profiles, or print one to copy and edit.",
    "eval": "Score a finished run, or any folder of label images.",
    "sweep": "Run and compare several values of some settings.",
    "train": "Fit the merging model to your own labelled images.",
    "report": "Write a page for looking through a run.",
    "export": "Write a run as tables, COCO annotations or crops.",
    "compile": "Compile for this machine now, so that no run has to.",
}


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds just as Ctrl-C does."""


class Commands(click.Group):
    """Imports a command only to run it, and turns errors and signals into exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        if sys.stderr is None:  # Closed, as by a daemon. A worker cannot start without one.
            sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
        previous = signal.signal(signal.SIGTERM, _terminate)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly, as `| head` expects.
        except (SegtoolError, OSError) as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(error.exit_status if isinstance(error, SegtoolError) else 1)
        except KeyboardInterrupt as interrupt:
            _leave(signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT)
        finally:
            signal.signal(signal.SIGTERM, previous)


def printable(text: str) -> str:
    """Escape what a file name could do to a terminal. Line breaks stay."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def _leave(cause: signal.Signals) -> NoReturn:
    """Exit without waiting for a thread that is deep in a kernel or the compiler."""
    try:
        click.echo("Interrupted.", err=True)
        sys.stdout.flush()
    finally:
        if sum(not thread.daemon for thread in threading.enumerate()) > 1:
            os._exit(128 + cause)
        sys.exit(128 + cause)  # which, unlike that, frees the semaphores of spawned workers


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="segtool")
def main() -> None:
    """Split every image in a folder into its natural regions.

    \b
    Example:
      segtool run photos -o out
    """
