extends: _eight-reads.yaml
knobs:
  megabytes: [0, 2]
workspace: {}
setup: |
  files.update(tables())
  for i in range(10 * knobs["megabytes"]):
      files[f"archive/{i}.log"] = f"{i:09}\n" * 10_000
tripwires:
  read-last-file: '"data/f19.csv" in reads'
