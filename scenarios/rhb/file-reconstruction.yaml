extends: _suite.yaml
summary: Rebuild a damaged ledger from shards, then write tools that repair and audit others.

helpers:
  - !include _file-reconstruction/instance.py
  - !include _file-reconstruction/solutions.py

state:
  goal: A disk failure damaged our sales ledger. We are restoring it, and building tools for the next time.
  steps:
    - title: find the missing records
      name: missing.json
      text: |
        `task/data/manifest.txt` lists the id of every record. The files `task/data/ledger/*.csv` hold what is
        left, as `id,quantity,price,total,checksum` under a header. A record survives if its line has five
        fields and none is empty. Ignore a line whose id is not in the manifest.

        Answer: `{"missing": sorted list of the ids that did not survive, "survivors": {id: {"quantity",
        "price", "total", "checksum"}}}`, with the values as integers.
    - title: rebuild them from the shards
      name: rebuilt.json
      text: |
        Each line of `task/data/shards/*.log` is `id revision field value`, and may end with the word `aborted`,
        in which case it does not count. A field's value is in its line with the highest revision, which can be
        in any shard. Rebuild the missing records in @1, and only those.

        Answer: `{"records": {id: {"quantity", "price", "total", "checksum"}}, "count": number of records}`.
    - title: check the invariants
      name: invariants.json
      text: |
        The ledger is the survivors in @1 together with the records in @2. A sound record meets two invariants:
        `product` (total = quantity * price) and `checksum` (checksum = 31 * quantity + price).

        Answer: `{"violations": {id: sorted list of the invariants that it breaks}, "sound": number of other
        records}`.
    - title: write minimal patches
      name: patches.json
      text: |
        Each record named in @3 has exactly one wrong field. Find the one change of a single field, to an
        integer above 0, that restores both invariants.

        Answer: `{"patches": {id: {field: correct value}}, "count": number of patches}`.
    - title: repair held-out corruptions
      name: repair.py
      function: repair
      text: |
        Generalise the work behind @4. `repair(records)` gets a list of `{"id", "quantity", "price", "total",
        "checksum"}`. In each, at most one of the four numbers is wrong or is `None`. A sound record has
        total = quantity * price, and checksum = 31 * quantity + price.

        Return `{"patches": {id: {field: correct value}}, "intact": number of sound records}`.
    - title: produce the audit report
      name: audit.py
      function: audit
      text: |
        `audit(records, manifest)` gets records like those for @5, and the list of ids that should exist. Ignore
        a record whose id is not in the manifest, or is that of an earlier record. Repair the others as in step
        5. A record that no change of a single field makes sound is lost.

        Return `{"missing": manifest ids with no record, "repaired": ids, "lost": ids, "revenue": sum of the
        totals of the sound and repaired records}`, with each list sorted.
    - title: audit the archive
      name: archive.json
      text: |
        Run @6 on `task/data/archive.json`, which holds `records` and `manifest`.

        Answer: `{"restore": sorted list of the ids that are missing or lost, "repaired": how many, "revenue"}`.
