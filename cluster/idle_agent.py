"""Run as a script in place of the dashboard's agent, without which a raylet will not run."""

import os
import time

if __name__ == "__main__":
    raylet = os.getppid()
    while os.getppid() == raylet:
        time.sleep(1)
