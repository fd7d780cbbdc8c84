"""A sorted list is a valid heap, and Monty keeps one faster than it could sift."""

import bisect
from typing import Any


def heapify(heap: list[Any]) -> None:
    heap.sort()


def heappush(heap: list[Any], item: Any) -> None:
    bisect.insort(heap, item)


def heappop(heap: list[Any]) -> Any:
    return heap.pop(0)


def heappushpop(heap: list[Any], item: Any) -> Any:
    heappush(heap, item)
    return heappop(heap)


def heapreplace(heap: list[Any], item: Any) -> Any:
    smallest = heappop(heap)
    heappush(heap, item)
    return smallest


def nsmallest(n: int, iterable: Any, key: Any = None) -> list[Any]:
    return sorted(iterable, key=key)[: max(n, 0)]


def nlargest(n: int, iterable: Any, key: Any = None) -> list[Any]:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]
