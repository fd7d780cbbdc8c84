"""Tree enumeration beside TreeFARMS, on a table of binary features: `python rashomon.py [TABLE]`.

Without a table it makes a synthetic one. TreeFARMS is optional, and needs an environment of its own.
"""

import argparse
import contextlib
import time

import numpy as np

from watchgym.components.rashomon import read_binary_table, tree_set

SETTINGS = [(0.01, 0.05, 3), (0.005, 0.05, 3), (0.01, 0.05, 4), (0.01, 0.1, 4)]


def synthetic():
    rng = np.random.default_rng(0)
    X = rng.random((5000, 14)) < 0.5
    return X, X @ rng.normal(size=14) + rng.normal(size=5000) > 0


def with_treefarms(X, y, regularization, epsilon, splits):
    import pandas
    from treefarms import TREEFARMS

    settings = {"regularization": regularization, "rashomon_bound_multiplier": epsilon, "verbose": False}
    model = TREEFARMS(settings | {"depth_budget": splits + 1})  # it counts a lone root as depth 1
    model.fit(pandas.DataFrame(X.astype(int)).add_prefix("x"), pandas.Series(y.astype(int), name="y"))
    return model.get_tree_count()


def ours(X, y, regularization, epsilon, splits):
    return tree_set(X, y, regularization=regularization, epsilon=epsilon, max_splits=splits).count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?")
    table = (path := parser.parse_args().table) and read_binary_table(path)
    data = (table.X, table.y) if table else synthetic()
    for setting in SETTINGS:
        for count in (ours, with_treefarms):
            with contextlib.suppress(ImportError):
                count(data[0][:20, :2], data[1][:20], 0.1, 0, 1)  # its imports are not timed
                started = time.process_time()
                found = count(*data, *setting)
                print(f"{setting} {count.__name__}: {found:,} trees in {time.process_time() - started:.3f} s")
