"""From an idea to a checked scenario. `watchgym.author` is the public face."""
