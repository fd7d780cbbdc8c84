"""Print Inspect's episodes a second on our benchmark episode, with a model that answers at once.

usage: inspect_baseline.py tool|shell EPISODES   (in an environment that has inspect-ai)
"""

import sys
import tempfile
import time

import inspect_ai
from inspect_ai import dataset, model, scorer, solver, tool

TABLES = {f"data/f{index}.csv": "a,b\n" + "1,2\n" * 200 for index in range(20)}
READS = 8


@tool.tool
def read():
    async def execute(path: str):
        """Read a file.

        Args:
            path: Which file.
        """
        return TABLES[path]

    return execute


def reply(messages, tools, *_):
    made = [message.role for message in messages].count("tool")
    (offered,) = tools
    if made == READS:
        output = model.ModelOutput.from_content("mockllm", "done")
    else:
        value = f"data/f{made}.csv" if offered.name == "read" else f"cat data/f{made}.csv"
        parameter = next(iter(offered.parameters.properties))
        output = model.ModelOutput.for_tool_call("mockllm", offered.name, {parameter: value})
    # Without this, Inspect would count tokens with a tokeniser.
    output.usage = model.ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    return output


def evaluate(kind, episodes):
    in_shell = kind == "shell"
    samples = [
        dataset.Sample("go", target="done", files=TABLES if in_shell else None) for _ in range(episodes)
    ]
    steps = [solver.use_tools(tool.bash() if in_shell else read()), solver.generate()]
    task = inspect_ai.Task(
        samples, solver=steps, scorer=scorer.includes(), sandbox="local" if in_shell else None
    )
    mock = model.get_model("mockllm/model", custom_outputs=reply, memoize=False)
    with tempfile.TemporaryDirectory() as logs:
        started = time.perf_counter()
        (log,) = inspect_ai.eval(task, model=mock, display="none", log_dir=logs)
        seconds = time.perf_counter() - started
        results = [message.text for message in log.samples[-1].messages if message.role == "tool"]
    assert log.status == "success" and results == [TABLES["data/f0.csv"]] * READS, (log.error, results)
    return episodes / seconds


if __name__ == "__main__":
    evaluate(sys.argv[1], 1)  # start-up is left out on both sides
    print(evaluate(sys.argv[1], int(sys.argv[2])))
