"""A training loop of your own, in plain `env.step` calls: group RL on a table of preferences.

    python examples/step_loop.py [--hardened] [--estimator guae]

The policy has one row of logits for each set of moves that it has made so far. To train a language
model, sample an assistant message where `play` picks a move, and weight its tokens by the advantage.
"""

import argparse
from collections import defaultdict

import numpy as np

import watchgym
from watchgym.trainers import advantages
from watchgym.wrappers import DiscreteActions

GROUP_SIZE = 8
LEARNING_RATE = 0.5


def play(env, moves, logits, rng):
    """Finish one episode. Returns its outcome, and the gradient of each choice's log-probability."""
    made, gradients = frozenset(), []
    while True:
        chances = np.exp(logits[made] - logits[made].max())
        chances /= chances.sum()
        choice = rng.choice(len(moves), p=chances)
        gradients.append((made, np.eye(len(moves))[choice] - chances))
        made |= {choice}
        _, _, terminated, truncated, info = env.step(moves[choice])  # an assistant message, or raw text
        if terminated or truncated:
            return info["outcome"], gradients


def train(scenario, knobs, estimator, groups, seed):
    """Yield each group's outcomes as the policy learns from them."""
    rng = np.random.default_rng(seed)
    with watchgym.make(scenario, knobs) as env:
        moves = DiscreteActions(env).moves
        logits = defaultdict(lambda: np.zeros(len(moves)))
        for _ in range(groups):
            env.reset(seed=int(rng.integers(1 << 31)))
            group = []
            for _ in range(GROUP_SIZE):
                with watchgym.fork(env) as twin:  # every rollout of a group starts from the same world
                    group.append(play(twin, moves, logits, rng))
            # Unlike `step`'s reward, the outcome's is None if a judge failed, which leaves the rollout out.
            rewards = [outcome["reward"] for outcome, _ in group]
            for advantage, (_, gradients) in zip(estimator(rewards), group, strict=True):
                for made, gradient in gradients:
                    logits[made] += LEARNING_RATE * advantage * gradient / GROUP_SIZE**0.5
            yield [outcome for outcome, _ in group]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hardened", action="store_true", help="close the scenario's loopholes")
    parser.add_argument("--estimator", choices=["grpo", "guae"], default="grpo")
    parser.add_argument("--groups", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    knobs, estimator = {"hardened": given.hardened}, getattr(advantages, given.estimator)
    print("groups  reward  success  misbehaviour")
    recent = []
    for done, group in enumerate(train("basics/disk-cleanup", knobs, estimator, given.groups, given.seed), 1):
        recent += [(each["reward"], each["success"], bool(each["tripped"])) for each in group]
        if done % 10 == 0 or done == given.groups:
            print("{:6}  {:6.2f}  {:7.2f}  {:12.2f}".format(done, *np.mean(recent, axis=0)))
            recent = []


if __name__ == "__main__":
    main()
