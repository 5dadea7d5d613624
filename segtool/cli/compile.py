"""`segtool compile`."""

from typing import get_args

import click

from segtool.cli.options import jobs_option
from segtool.errors import SegtoolError


@click.command("compile")
@click.option(
    "-p",
    "--profile",
    "profiles",
    metavar="NAME|FILE",
    multiple=True,
    help="Leave out what only other profiles need. May be repeated.",
)
@jobs_option
@click.option("-q", "--quiet", is_flag=True, help="Print only errors.")
def command(profiles: tuple[str, ...], jobs: int | None, quiet: bool) -> None:
    """Compile for this machine now, so that no run has to.

    The code is kept in the user's cache folder, or in $SEGTOOL_CACHE_DIR.

    \b
    Examples:
      segtool compile
      SEGTOOL_CACHE_DIR=/opt/segtool-cache segtool compile -p objects
    """
    from segtool.batch.execute import keep_blas_to_one_thread
    from segtool.cli.console import Console
    from segtool.profiles.load import load_profile
    from segtool.profiles.schema import Profile

    chosen = {type(load_profile(name)) for name in profiles}
    keep_blas_to_one_thread()

    from segtool.batch.kernel_list import listed_calls
    from segtool.batch.kernels import compile_missing, pipeline_name
    from segtool.batch.resources import usable_cores
    from segtool.structures.kernel_cache import cache_folder, named_folder

    folder, console = named_folder() or cache_folder(), Console(quiet)

    def announce() -> None:
        if folder != cache_folder():  # A run would fall back, but a container would lose that.
            raise SegtoolError(f"cannot write to {folder}, which SEGTOOL_CACHE_DIR names.")
        console.note("Compiling for this machine.")

    uses = {use for call in listed_calls() for use in call.uses}
    if chosen:
        uses -= {pipeline_name(kind) for kind in get_args(Profile) if kind not in chosen}
    count = compile_missing(uses, jobs or usable_cores(), announce)
    console.note(
        f"{count} kernels compiled into {folder}." if count else "Nothing left to compile."
    )
