"""A household in MuJoCo. Only `simulator` and the modules under it need MuJoCo to be installed."""
