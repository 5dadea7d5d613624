"""The command, with mishaps. Importing this module, as a Dask preload does, arms them.

An image named `fatal*` kills its worker, `once*` does so the first time, `endless*` never
returns, `growing*` is appended to, and `tiled*` stays at tile 3 of 7 until the file `go-on` exists.
While `herald*` is segmented, `late.png` arrives beside it.
KILL_AT_STEP=N kills the whole run at the Nth rename or deletion of any one process.
"""

import hashlib
import itertools
import os
import signal
import time
from pathlib import Path

from segtool.batch import production
from segtool.cli import main


def produce_with_mishaps(producer, destination, produce=production.OutputProducer.produce):
    source = Path(producer.origin.path)
    flag = source.parent.parent / f"{source.stem}.pid"
    if source.name.startswith(("endless", "once")) and not flag.exists():
        flag.write_text(str(os.getpid()))
        if source.name.startswith("once"):
            os.kill(os.getpid(), signal.SIGKILL)
        hashlib.pbkdf2_hmac("sha512", b"", b"", 10**9)  # Like a kernel, it hears no signal.
    if source.name.startswith("fatal"):
        os.kill(os.getpid(), signal.SIGKILL)
    if source.name.startswith("growing"):
        with source.open("ab") as file:
            file.write(b"more")
    if source.name.startswith("herald"):
        source.with_name("late.png").write_bytes(source.read_bytes())
    while source.name.startswith("tiled") and not Path("go-on").exists():
        producer.progress(3, 7, "tile")
        time.sleep(0.02)
    return produce(producer, destination)


def fatal_in_turn(function, steps, last):
    def step(*arguments, **options):
        if next(steps) == last:
            os.killpg(0, signal.SIGKILL)  # The test gave this run a process group of its own.
        return function(*arguments, **options)

    return step


production.OutputProducer.produce = produce_with_mishaps

if __name__ == "__main__":
    if last_step := int(os.environ.get("KILL_AT_STEP", 0)):
        assert os.getpgid(0) == os.getpid()
        counter = itertools.count(1)
        os.replace = fatal_in_turn(os.replace, counter, last_step)
        os.unlink = fatal_in_turn(os.unlink, counter, last_step)
    main()
