"""Measuring a job, and its line in the table."""

import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from timing import Measured, finished, measured

from suite.jobs import Job

GOAL = 2
_NOISE = 1.25
_COLUMNS = f"{'s':>8}{'CPU s':>8}{'MB':>7}"
HEADING = f"{'':<18}{_COLUMNS}{'imports':>9}  {'fastest peer':<27}{_COLUMNS}{'ratio':>8}"


@dataclass(frozen=True)
class Limits:
    repeats: int
    patience: float  # a peer is stopped after so many times neckline's time...
    least_s: float  # ...but no sooner than this
    megabytes: float


@dataclass(frozen=True)
class Result:
    job: Job
    ours: Measured
    peer: str
    theirs: Measured | None

    @property
    def ratio(self) -> float | None:
        """At least this, if the peer was stopped."""
        return self.theirs.seconds / self.ours.seconds if self.theirs and not self.ours.stopped else None


def result_of(job: Job, limits: Limits, out: Path) -> Result:
    def best(command: tuple | float, limit_s: float) -> Measured:
        if isinstance(command, float):
            return Measured(command, 0, 0, "", "")
        runs: list[Measured] = []
        while len(runs) < limits.repeats and not any(run.stopped for run in runs):
            if command is job.ours:
                shutil.rmtree(out / job.name, ignore_errors=True)
            runs.append(_once(command, job.within, limit_s, limits.megabytes))
        return min(runs, key=lambda run: run.seconds)

    ours = best(job.ours, 0)
    limit_s = max(limits.patience * ours.seconds, limits.least_s)
    peers = {} if ours.stopped else {name: best(command, limit_s) for name, command in job.peers.items()}
    # A peer that ran out of memory or failed is not a fast one.
    peer = min(peers, key=lambda name: (peers[name].stopped not in ("", "time"), peers[name].seconds), default="")
    return Result(job, ours, peer, peers.get(peer))


def line(result: Result, smaller: Result | None) -> str:
    job, ours, theirs = result.job, result.ours, result.theirs
    imports = f"{_import_seconds(job.libraries):.2f}" if job.libraries else ""
    text = f"{job.name:<18}{_cells(ours)}{imports:>9}  "
    if theirs:
        over = ">" if theirs.stopped else ""
        ratio = "" if theirs.stopped in ("memory", "failure") else f"{over}{result.ratio:.1f}x"
        text += f"{result.peer:<27}{_cells(theirs)}{ratio:>8}"
    return f"{text}  {'; '.join(flags(result, smaller))}".rstrip()


def flags(result: Result, smaller: Result | None) -> list[str]:
    ours, theirs = result.ours, result.theirs
    if ours.stopped:
        return [f"! neckline stopped: {ours.stopped} {ours.output.strip()[-300:]}"]
    found = []
    if theirs and theirs.stopped in ("memory", "failure"):
        found.append(f"the peer stopped: {theirs.stopped}")
    elif theirs and result.ratio < GOAL:
        found.append(f"! under {GOAL}x")
    if smaller and not smaller.ours.stopped:
        growth = result.job.amount / smaller.job.amount
        for what, field in (("time", "seconds"), ("memory", "megabytes")):
            if (grew := getattr(ours, field) / getattr(smaller.ours, field)) > _NOISE * growth:
                found.append(f"! {what} grew {grew:.0f}x, the job {growth:.0f}x")
    return found


def _cells(run: Measured) -> str:
    return f"{run.seconds:8.3f}{run.cpu_seconds:8.2f}{run.megabytes:7.0f}"


def _once(command: tuple, within: bool, limit_s: float, limit_mb: float) -> Measured:
    if not within:
        return measured(*command, limit_s=limit_s, limit_mb=limit_mb)
    run = measured(*command, limit_s, limit_mb=limit_mb)
    if run.stopped:
        return run._replace(seconds=limit_s) if run.stopped == "time" else run
    seconds, cpu_seconds = map(float, run.output.split()[-2:])
    return run._replace(seconds=seconds, cpu_seconds=cpu_seconds)


@cache
def _import_seconds(libraries: str) -> float:
    return min(finished(sys.executable, "-c", f"import {libraries}").seconds for _ in range(2))
