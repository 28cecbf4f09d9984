"""Timing that is fair between contenders on a noisy machine, and the search to compare with."""

import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import bm25s
import Stemmer

from swarmscribe import Library


def seconds(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def medians(rounds, **jobs):
    """The median seconds of each job, with the jobs taking turns."""
    times = [{name: seconds(job) for name, job in jobs.items()} for _ in range(rounds)]
    return {name: statistics.median(row[name] for row in times) for name in jobs}


def in_new_process(function, *arguments):
    """Call a function where no cache in memory has seen anything."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _search_twice(root, documents, queries):
    library, baseline = Library(root, repo=root, fingerprint="fp"), bm25s_search(documents)
    library.search("anything"), baseline("anything", 5)

    def one_pass():
        rows = [
            medians(1, ours=partial(library.search, query), bm25s=partial(baseline, query, 5))
            for query in queries
        ]
        return [statistics.mean(row[name] for row in rows) for name in ("ours", "bm25s")]

    return one_pass(), one_pass()


def searches_against_bm25s(what, root, documents, queries):
    """Report the cost of new queries and of repeated ones, and return the first as a ratio."""
    runs = [in_new_process(_search_twice, root, documents, queries) for _ in range(3)]
    new, again = (statistics.median(run[n][0] / run[n][1] for run in runs) for n in (0, 1))
    each = statistics.median(run[0][0] for run in runs)
    report(what, f"new {each * 1e3:.1f} ms, {new:.1f} x bm25s; repeated {again:.1f} x")
    return new


def report(what, figure):
    print(f"\n{what}: {figure}", end=" ")


def bm25s_search(texts):
    """The baseline: a function from a query and a limit to the names of the best of `texts`."""
    names, stemmer, retriever = list(texts), Stemmer.Stemmer("english"), bm25s.BM25()
    words = bm25s.tokenize(list(texts.values()), stemmer=stemmer, show_progress=False)
    retriever.index(words, show_progress=False)

    def search(query, limit):
        words = bm25s.tokenize(query, stemmer=stemmer, return_ids=False, show_progress=False)
        found = retriever.retrieve(words, k=limit, show_progress=False).documents[0]
        return [names[place] for place in found]

    search.retriever = retriever
    return search
