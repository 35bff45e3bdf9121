"""Ctrl-C ends a call that would not end by itself, and the library works afterwards."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers.simplifying import run_python

from restride.api.parallel import ordered_map
from restride.extract.interrupts import run_interruptibly

posix_only = pytest.mark.skipif(os.name != "posix", reason="it sends itself SIGINT")

PRELUDE = """
import os, signal, threading
import restride as rs

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.

def interrupt_in(owner, name, call):
    real = getattr(owner, name)

    def announced(*arguments):
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        return real(*arguments)

    setattr(owner, name, announced)
    try:
        call()
    except KeyboardInterrupt:
        print("interrupted")
    setattr(owner, name, real)
    for thread in set(threading.enumerate()) - {threading.main_thread()}:
        thread.join()  # The solver was stopped, and not merely left.
"""


@posix_only
def test_ctrl_c_stops_z3():
    code = """
import z3
from restride.prover.smt import solve

x, y = rs.var("x", 2, 2**64), rs.var("y", 2, 2**64)
factors = rs.eq(x * y, (2**61 - 1) * (2**64 - 59))
interrupt_in(z3.Solver, "check", lambda: solve([factors, x ^ y], [x, y], 10**12))
print(solve([rs.eq(x * 3, 21)], [x], 10**6).point)
"""
    assert run_python(PRELUDE + code) == "interrupted\n{'x': 7}\n"


@posix_only
def test_ctrl_c_stops_highs():
    code = """
import highspy, math, random
from restride.extract.solver import IntegerProgram

def market_split(rows, columns):
    rng, program = random.Random(0), IntegerProgram()
    chosen = [program.variable(0) for _ in range(columns)]
    for _ in range(rows):
        terms = {column: rng.randrange(1, 100) for column in chosen}
        half = sum(terms.values()) // 2
        program.require(terms | {program.variable(half, cost=1, high=half): 1}, half, half)
    return program.solve(math.inf)

interrupt_in(highspy.Highs, "run", lambda: market_split(7, 60))
print(market_split(1, 4).is_optimal)
"""
    assert run_python(PRELUDE + code) == "interrupted\nTrue\n"


@posix_only
def test_a_forked_worker_answers_rightly_after_ctrl_c():
    code = """
import pickle, time
from restride.backend import runtime
from restride.api.parallel import _run_chunk

runtime.is_usable = lambda: False
interrupt_in(pickle, "load", lambda: _run_chunk(time.sleep, [1000]))
print(_run_chunk(abs, [-3]))
"""
    assert (
        run_python("import warnings; warnings.simplefilter('ignore')" + PRELUDE + code)
        == "interrupted\n[3]\n"
    )


def test_an_error_on_the_solvers_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_interruptibly(lambda: 1 // 0, int)


def test_threads_drop_the_rest_of_their_chunk_when_the_caller_is_interrupted():
    started, left, done = threading.Event(), threading.Event(), []

    def work(item):
        started.set()
        left.wait()
        done.append(item)

    def items():
        yield from range(20)
        started.wait()
        raise KeyboardInterrupt

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyboardInterrupt):
            list(ordered_map(work, items(), pool))
        left.set()
    assert done == [0]
