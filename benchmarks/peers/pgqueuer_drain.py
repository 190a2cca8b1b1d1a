"""Prints how many empty jobs a second pgqueuer takes off a full queue.

Usage: pgqueuer_drain.py DSN JOBS CLAIM_SIZE PROCESSES
"""

import multiprocessing
import sys
import time

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager
from pgqueuer.types import QueueExecutionMode


async def fill(dsn, jobs):
    connection = await asyncpg.connect(dsn)
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()
    await queries.enqueue(["empty"] * jobs, [None] * jobs, [0] * jobs)
    await connection.execute("ANALYZE")
    await connection.close()


async def consume(dsn, size):
    manager, done = QueueManager(Queries(AsyncpgDriver(await asyncpg.connect(dsn)))), []

    @manager.entrypoint("empty")
    async def empty(job):
        done.append(time.time())

    began = time.time()
    await manager.run(batch_size=size, mode=QueueExecutionMode.drain)
    return began, done[-1], len(done)


def drain(dsn, size):
    return uvloop.run(consume(dsn, size))


dsn, (jobs, size, processes) = sys.argv[1], map(int, sys.argv[2:])
uvloop.run(fill(dsn, jobs))
with multiprocessing.get_context("fork").Pool(processes) as pool:
    began, ended, done = zip(*pool.starmap(drain, [(dsn, size)] * processes, 1), strict=True)
assert sum(done) == jobs
print(jobs / (max(ended) - min(began)))
