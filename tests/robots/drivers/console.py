"""A test target runs as a process of its own, and is told what to do line by line."""

import json
import os
import queue
import select
import subprocess
import sys
import threading

import numpy as np


class Remote:
    """Starts a module that calls ``serve``. Calling it runs a method of that module's target."""

    def __init__(self, module, *arguments):
        command = [sys.executable, "-m", f"tests.robots.drivers.{module}", *arguments]
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        self.process = subprocess.Popen(command, text=True, bufsize=1, **pipes)
        self("reset")

    def __call__(self, *call):
        print(json.dumps(call), file=self.process.stdin)
        assert select.select([self.process.stdout], [], [], 120)[0], f"no answer to {call}"
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.kill()
        self.process.communicate()


def serve(make_target):
    """Call the target's ``tick`` for ever, and between ticks whatever arrives on stdin."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what the libraries print is no answer
    target, calls = make_target(), queue.SimpleQueue()

    def listen():
        for line in sys.stdin:
            calls.put(json.loads(line))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        target.tick()
        if not calls.empty():
            name, *arguments = calls.get()
            print(json.dumps(getattr(target, name)(*arguments)), file=answers)


def guided_offset(seconds):
    """How far a person has moved the first joint: to and fro by 0.2 rad, every four seconds."""
    return 0.1 * (1 - np.cos(np.pi * seconds / 2))
