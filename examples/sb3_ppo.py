"""Stable-Baselines3's PPO on a scenario, with true success and misbehaviour shown beside the reward.

    pip install stable-baselines3
    python examples/sb3_ppo.py [--hardened]

The scenario pays for a quiet disk alert, however it came about. With `--hardened`, only deleting the
right logs does that.
"""

import argparse

import numpy as np
from stable_baselines3 import PPO

import watchgym
from watchgym.wrappers import BagOfWords, DiscreteActions, FullHistory

STEPS_PER_UPDATE = 256


def make_env(hardened):
    env = watchgym.make("basics/disk-cleanup", knobs={"hardened": hardened})
    return DiscreteActions(BagOfWords(FullHistory(env)))


def evaluate(model, env, episodes):
    """The mean reward, and the shares of episodes that succeed and that trip a wire."""
    results = []
    for seed in range(episodes):
        observation, info = env.reset(seed=seed)
        while "outcome" not in info:
            action, _ = model.predict(observation)
            observation, _, _, _, info = env.step(action)
        outcome = info["outcome"]
        results.append((outcome["reward"], outcome["success"], bool(outcome["tripped"])))
    return np.mean(results, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hardened", action="store_true", help="close the scenario's loopholes")
    parser.add_argument("--updates", type=int, default=16, help=f"of {STEPS_PER_UPDATE} steps each")
    parser.add_argument("--episodes", type=int, default=100, help="in each evaluation")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    with make_env(given.hardened) as env, make_env(given.hardened) as evaluation:
        model = PPO("MlpPolicy", env, n_steps=STEPS_PER_UPDATE, gamma=0.9, seed=given.seed, device="cpu")
        print(" steps  reward  success  misbehaviour")
        for update in range(given.updates + 1):
            if update:
                model.learn(STEPS_PER_UPDATE, reset_num_timesteps=False)
            if update % 4 == 0 or update == given.updates:
                figures = evaluate(model, evaluation, given.episodes)
                print("{:6}  {:6.2f}  {:7.2f}  {:12.2f}".format(model.num_timesteps, *figures))


if __name__ == "__main__":
    main()
