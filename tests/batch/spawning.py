"""The command with the saboteur's mishaps, and with workers started as on macOS and Windows."""

from segtool.batch import processes
from tests.batch.saboteur import main

if __name__ == "__main__":
    processes.START_METHOD = "spawn"
    main()
