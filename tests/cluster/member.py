"""One process of a test's job. It joins once, and then runs several commands, with faults.

The argument is a JSON list of `[arguments, faults]`. Each command's outcome is printed as JSON.
"""

import contextlib
import io
import itertools
import json
import os
import signal
import sys
from unittest import mock

from fairjax import cluster
from fairjax.data import ImageStore
from fairjax.engine import Checkpoints, archive, fed_pass
from fairjax.main import main


def run(arguments, faults):
    pauses, decoded, written = itertools.count(1), [], []
    pause, take, write = Checkpoints.pause, ImageStore.take, archive._Handler.save

    def counted_pause(self):
        if next(pauses) == faults.get("at"):
            if "error" in faults:
                raise OSError(faults["error"])
            os.kill(os.getpid(), getattr(signal, faults["signal"]))
            assert self._stop.wait(60)  # The main thread handles the signal.
        pause(self)

    def counted_take(self, rows):
        decoded.append(len(rows))
        return take(self, rows)

    def counted_write(self, directory, args):
        written.append(directory)
        if len(written) == faults.get("disk_full_at"):
            raise OSError(28, "No space left on device")
        write(self, directory, args)

    with (
        mock.patch.object(Checkpoints, "pause", counted_pause),
        mock.patch.object(ImageStore, "take", counted_take),
        mock.patch.object(archive._Handler, "save", counted_write),
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        status = main(arguments)
    counts = {"pauses": next(pauses) - 1, "decoded": sum(decoded), "saves": len(written)}
    return {"status": status, "out": out.getvalue(), "err": err.getvalue(), **counts}


if __name__ == "__main__":
    cluster._MOST_SILENCE_SECONDS = 15
    fed_pass._MOST_ROWS = 256  # Or most of what is scored would be padding.
    for arguments, faults in json.loads(sys.argv[1]):
        outcome = run(arguments, faults)
        print("\nOUTCOME", json.dumps(outcome), flush=True)
        cluster.join = lambda rendezvous: None
    cluster.leave(outcome["status"])
