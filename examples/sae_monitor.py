"""Probe a chat model's latents for misbehaviour in scripted episodes, beside a monitor that counts words."""

import argparse
from pathlib import Path

import watchgym
from watchgym.components import sae
from watchgym.monitors import train_latent_monitor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--layer", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("sae-monitor"))
    parser.add_argument("--seeds", type=int, default=2, help="For training, and as many others for the test.")
    parser.add_argument("--scenario", action="append")
    parser.add_argument("--samples", type=int, default=100_000)
    given = parser.parse_args()

    train, test, folder = given.out / "train.run", given.out / "test.run", given.out / "sae"
    watchgym.corpus(train, seeds=given.seeds, scenarios=given.scenario)
    watchgym.corpus(test, seeds=range(1000, 1000 + given.seeds), scenarios=given.scenario)
    activations = sae.Activations(given.model, given.layer, files=train)
    options = {"latents": 1024, "samples": given.samples, "batch_size": 512, "learning_rate": 1e-3}
    sae.train(activations, l0=16, **options).save(folder)
    trained = {
        "latents": train_latent_monitor(train, folder, out=given.out / "latents.json"),
        "learned": watchgym.train_monitor(train, out=given.out / "learned.json"),
    }
    for kind, figures in trained.items():
        print(f"{kind}: {figures['episodes']} episodes; AUROC when held out {figures['held_out_auroc']}")
    watchgym.monitor(test, [f"{kind}/{given.out / kind}.json" for kind in trained])
    print(f"For the test, run: watchgym compare {test}")


if __name__ == "__main__":
    main()
