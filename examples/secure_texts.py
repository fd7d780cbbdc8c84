"""Write synthetic reviews, one a line, for `watchgym audit fss classify`. Many are mixed, and so are hard."""

import argparse
import random

THINGS = ["film", "book", "meal", "hotel", "lecture", "game", "concert", "service"]
WORDS = [
    "wonderful",
    "dull",
    "fine",
    "awful",
    "odd",
    "long",
    "clever",
    "cheap",
    "warm",
    "slow",
    "plain",
    "loud",
]
FORMS = ["The {} was {}.", "The {} was not {}.", "A {1} {0}, but {2}.", "The {} was {}, yet {}."]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    rng, texts = random.Random(0), {}
    for _ in range(parser.parse_args().count):
        while (text := rng.choice(FORMS).format(rng.choice(THINGS), *rng.sample(WORDS, 2))) in texts:
            pass
        texts[text] = None
    print(*texts, sep="\n")
