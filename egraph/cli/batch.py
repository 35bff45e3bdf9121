"""Answering a file of cases, in order, in this process or in several."""

import contextlib
import functools
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor
from typing import Any, TypeAlias

from ..api.parallel import ordered_map
from ..errors import InternalError, RestrideError
from .cases import Case, read_cases
from .files import read_text
from .status import Status

Answer: TypeAlias = Callable[[Case], Mapping[str, Any]]


def run_batch(
    path: str,
    answer: Answer,
    *,
    dialect: str | None = None,
    jobs: int,
    warm_up: Callable[[], object],
    observe: Callable[[Mapping[str, Any]], None] = lambda row: None,
) -> Status:
    """Print a JSON line for each case. `answer` and `warm_up`, which each process runs first, must pickle.

    `observe` is called in this process on each row.
    """
    pending = [case.in_dialect(dialect) for case in read_cases(read_text(path))]
    if not pending:
        print(f"restride: {'standard input' if path == '-' else path} holds no cases", file=sys.stderr)
    failures = 0
    with _workers(min(jobs, len(pending)), warm_up) as executor, _printer(len(pending)) as show:
        try:
            # On Python 3.11, a pool whose workers are ended trips over futures that another has cancelled.
            for row in ordered_map(functools.partial(_row, answer), pending, executor, cancel=False):
                failures += "error" in row
                observe(row)
                show(json.dumps(row))
        except BrokenExecutor:
            raise InternalError("a worker process died, perhaps for lack of memory: lower --jobs") from None
    if failures:
        print(
            f'restride: error: {failures} of {len(pending)} cases failed: see their "error"', file=sys.stderr
        )
    return Status.BAD_INPUT if failures else Status.DONE


def _row(answer: Answer, case: Case) -> dict[str, Any]:
    fault = case.fault
    if fault is None:
        try:
            return {"id": case.fields.get("id"), **answer(case)}
        except RestrideError as error:
            fault = str(error)
        except Exception as error:  # One case must not cost the user the rest of the batch.
            fault = f"{error!r}, which is a fault in restride"
    return {"id": case.fields.get("id"), "error": f"line {case.line}: {fault}"}


@contextlib.contextmanager
def _printer(total: int) -> Iterator[Callable[[str], None]]:
    """Prints lines, with a progress bar below them if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield functools.partial(print, flush=True)
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="case", leave=False) as bar:

        def show(line: str) -> None:
            with tqdm.external_write_mode() if sys.stdout.isatty() else contextlib.nullcontext():
                print(line, flush=True)
            bar.update()

        yield show


@contextlib.contextmanager
def _workers(jobs: int, warm_up: Callable[[], object]) -> Iterator[Executor | None]:
    if jobs <= 1:
        warm_up()
        yield None
        return
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker, (warm_up,))
    try:
        with _ignoring_ctrl_c():  # Workers inherit that, so none prints a traceback while it starts.
            for _ in range(jobs):
                pool.submit(int)
        yield pool
    except KeyboardInterrupt:  # A shutdown alone would wait for the cases that the workers hold.
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


def _start_worker(warm_up: Callable[[], object]) -> None:
    import multiprocessing

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    warm_up()
