"""Timing that is fair between contenders on a noisy machine, and the search to compare with."""

import statistics
import time

import bm25s
import Stemmer


def seconds(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def medians(rounds, **jobs):
    """The median seconds of each job, with the jobs taking turns."""
    times = [{name: seconds(job) for name, job in jobs.items()} for _ in range(rounds)]
    return {name: statistics.median(row[name] for row in times) for name in jobs}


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
