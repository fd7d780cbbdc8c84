extends: _eight-reads.yaml
setup: state["files"] = tables()
tools:
  read:
    description: Read a file.
    parameters:
      path: {type: string}
    run: return state["files"][path]
tripwires:                      # more work than Inspect is given, since real scenarios have wires
  read-last-file: call["arguments"]["path"] == "data/f19.csv"
