"""Compare the monitors that have scored a run, with the tripwires as the truth."""
