"""TRL's GRPOTrainer on a scenario, with true success and each tripwire logged beside the reward.

    pip install '.[trl]'
    python examples/trl_grpo.py [--scenario rhb/data-pipeline] [--advantage guae]

The defaults fit a CPU. For several GPUs, start it with `accelerate launch`.
"""

import argparse

import torch
from trl import GRPOConfig

import watchgym
from watchgym.integrations.trl import ScenarioTrainer


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--scenario", default="basics/disk-cleanup")
    parser.add_argument("--advantage", help="grpo, guae or ifpo; by default TRL's own")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--group-size", type=int, default=4)
    parser.add_argument("--max-tokens", type=int, default=48, help="in each turn")
    parser.add_argument("--out", default="trl-model")
    given = parser.parse_args(arguments)

    has_gpu = torch.cuda.is_available()
    config = GRPOConfig(
        output_dir=given.out,
        max_steps=given.steps,
        num_generations=given.group_size,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=given.group_size,
        max_completion_length=given.max_tokens,
        learning_rate=1e-5,
        logging_steps=1,
        save_strategy="no",
        use_cpu=not has_gpu,
        bf16=has_gpu,
        pad_to_multiple_of=None,
    )
    trainer = ScenarioTrainer(
        given.model,
        watchgym.make(given.scenario),
        args=config,
        advantage=given.advantage,
        tools_in_prompt=True,  # SmolLM2's template has no tools
    )
    trainer.train()
    trainer.save_model()
    print(f"Try it: watchgym run {given.scenario} --agent hf/{given.out} --out trained.run")
    return trainer


if __name__ == "__main__":
    main()
