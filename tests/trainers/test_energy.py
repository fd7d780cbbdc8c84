"""A training reports its energy, and a run knows the size of the model that it made."""

import watchgym
from watchgym.components.carbon import training_energy
from watchgym.components.carbon.units import count_text
from watchgym.models import load_model
from watchgym.trainers import train


def test_a_training_keeps_its_estimate(warm, warm_up):
    assert warm.energy["kwh"] > 0 and "PUE 1.1" in warm.energy["assumptions"]["text"]
    assert train(warm_up | {"save_every": 100}, warm.path).energy == warm.energy == training_energy(warm.path)


def test_a_run_counts_the_weights_in_a_models_folder(warm, coin, tmp_path):
    run = watchgym.run(coin, f"{warm.agent},max_tokens=4", out=tmp_path / "a.run")
    (part,) = (each for each in watchgym.report(run)["energy"]["parts"] if each["name"].startswith("hf/"))
    size = load_model(warm.agent).checkpoint.network.num_parameters()
    assert f" {count_text(size)} parameters" in part["basis"]
