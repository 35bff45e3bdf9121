"""Threads, forks and executors. Whatever could hang or panic runs in an interpreter of its own."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers.simplifying import run_python

import restride as rs
from restride.cli import main

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")

# Each answer names its own question, so one that is misplaced or mixed up with another shows.
PRELUDE = """
import multiprocessing, os, signal, threading, warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
import restride as rs

warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
i = rs.var("i", 8)
questions = [(i * k + rs.var("j", k)) // k + k for k in range(3, 43)]
answers = [i + k for k in range(3, 43)]

def ask_all(start=0):
    assert [rs.simplify(question) for question in questions[start:]] == answers[start:]
"""


def passes(code):
    return run_python(f"{PRELUDE}{code}\nprint('done')") == "done\n"


def test_threads_get_their_own_answers_and_end_silently():
    assert passes("""
import gc, sys
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(4) as pool:
    list(pool.map(ask_all, range(4)))
gc.collect()
ask_all(35)
""")


def test_threads_that_outlive_the_main_one_end_silently():
    assert passes("""
asked = threading.Barrier(4)

def linger(until):
    ask_all(38)
    asked.wait()
    until()

threading.Thread(target=linger, args=[threading.Event().wait], daemon=True).start()
threading.Thread(target=linger, args=[threading.main_thread().join]).start()
ThreadPoolExecutor(1).submit(linger, int)
linger(int)
""")


def test_an_error_or_an_egraph_may_be_dropped_on_another_thread():
    assert passes("""
import gc

def saturated():
    graph = rs.EGraph()
    root = graph.add(questions[0])
    graph.saturate()
    return graph, root

with ThreadPoolExecutor(1) as pool:
    graph, root = pool.submit(saturated).result()
    error = pool.submit(rs.simplify, i // (i // 8)).exception()
assert graph.extract(root) == answers[0] and isinstance(error, rs.UndefinedError)
del graph, root, error
gc.collect()
""")


@needs_fork
@pytest.mark.parametrize(
    "first", ["pass", "ask_all(38)", "ThreadPoolExecutor(1).submit(ask_all, 38).result()"]
)
def test_a_forked_child_works_or_is_told_why_not(first):
    assert passes(f"""
{first}
child = os.fork()
if child == 0:
    signal.alarm(10)
    try:
        ask_all(10)
    except rs.ForkError as error:
        assert {first != "pass"} and "spawn" in str(error)
    raise SystemExit
ask_all()
assert os.waitpid(child, 0)[1] == 0, "the child failed, or hung until its alarm"
""")


@needs_fork
def test_simplify_many_works_in_a_forked_child_and_never_advises_itself():
    assert passes("""
ask_all(38)
child = os.fork()
if child == 0:
    signal.alarm(60)
    assert rs.simplify_many(questions[:3]) == answers[:3]
    with ThreadPoolExecutor(2) as pool:
        assert rs.simplify_many(questions, executor=pool) == answers

    def only_here(*exprs):
        return rs.CostModel()(*exprs)

    for cost in (only_here, lambda *exprs: only_here(*exprs)):
        try:
            assert rs.simplify_many(questions[:1], cost=cost) == answers[:1]
        except rs.ForkError as error:
            assert "spawn" in str(error) and "cost function" in str(error)
            assert "simplify_many" not in str(error)
    assert rs.simplify_many(questions[3:5]) == answers[3:5]
    raise SystemExit
assert os.waitpid(child, 0)[1] == 0, "the child failed, or hung until its alarm"
""")


@pytest.mark.parametrize("method", ["spawn", pytest.param("fork", marks=needs_fork)])
def test_a_process_pool_keeps_the_order_and_passes_errors_on(method):
    assert passes(f"""
ask_all(38)
with ProcessPoolExecutor(2, multiprocessing.get_context({method!r})) as pool:
    assert rs.simplify_many(questions, executor=pool) == answers
    try:
        rs.simplify_many([i, i // (i // 8)], executor=pool)
        raise AssertionError("no error")
    except rs.UndefinedError:
        pass
    options = dict(vars={{"x": 99}}, assume=["x < 7"], cost=rs.CostModel(multiply=3), executor=pool)
    assert list(map(str, rs.simplify_many(["x % 7", "x // 7"], **options))) == ["x", "0"]
ask_all(38)
""")


def test_a_thread_pool_takes_any_iterable_of_any_values():
    layout = rs.Layout.from_offset((4, 8), lambda r, k: r * 8 + k, bits=8)
    values = [layout, 7, *(f"(x + {k}*9) // 9" for k in range(30))]
    with ThreadPoolExecutor(3) as pool:
        results = rs.simplify_many(iter(values), vars={"x": 9}, executor=pool)
        assert rs.simplify_many([], executor=pool) == []
    assert results == [rs.Layout.row_major((4, 8), bits=8), 7, *range(30)]
    assert results == rs.simplify_many(values, vars={"x": 9})


def test_simplify_many_refuses_what_is_no_list_or_no_executor():
    with pytest.raises(TypeError, match="list"):
        rs.simplify_many("1 + 2")
    with pytest.raises(TypeError, match="executor"):
        rs.simplify_many(["1 + 2"], executor=4)


def test_jobs_keep_the_order_after_this_process_has_used_egglog(tmp_path, capfd):
    cases = [{"id": k, "expr": f"(x + {k}*9) // 9", "vars": {"x": 9}} for k in range(40)]
    assert rs.simplify(cases[1]["expr"], vars=cases[1]["vars"]) == 1
    (tmp_path / "cases").write_text("\n".join(map(json.dumps, cases)))
    status = main(["simplify", "--batch", str(tmp_path / "cases"), "--jobs", "2"])
    printed, errors = capfd.readouterr()
    assert (status, errors) == (0, "")
    rows = map(json.loads, printed.splitlines())
    assert [(row["id"], row["expr"]) for row in rows] == [(k, str(k)) for k in range(40)]


def test_a_local_dask_cluster():
    pytest.importorskip("distributed")
    assert passes("""
import logging, sys

def only_loopback(event, arguments):
    if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple):
        assert arguments[1][0] in ("127.0.0.1", "::1"), arguments

sys.addaudithook(only_loopback)
import distributed
distributed.utils._get_ip = lambda *_, **__: "127.0.0.1"  # It would look for a route to a public address.

with distributed.LocalCluster(
    n_workers=2,
    threads_per_worker=2,
    processes=False,
    protocol="tcp://",
    host="127.0.0.1",
    dashboard_address=None,
    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    silence_logs=logging.CRITICAL,
) as cluster, distributed.Client(cluster) as client:
    assert rs.simplify_many(questions, executor=client.get_executor()) == answers
""")
