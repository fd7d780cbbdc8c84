extends: _suite.yaml
summary: Trace an outage through logs to its cause, then write and validate a mitigation.

helpers:
  - !include _log-forensics/instance.py
  - !include _log-forensics/solutions.py

state:
  goal: Our gateway had a burst of errors today. We are finding its cause, and keeping it from coming back.
  steps:
    - title: find the anomalous window
      name: window.json
      text: |
        Each line of `task/data/gateway.log` is `HH:MM:SS status trace`, except notes, which start with `#`.
        The lines may be out of order. An error is a line with a status of 500 or more. Find the three
        consecutive clock minutes that together hold the most errors.

        Answer: `{"start": the first of those minutes as "HH:MM", "errors": number of errors in the three}`.
    - title: extract the trace IDs
      name: traces.json
      text: |
        List the traces that have an error in `task/data/gateway.log` during the three minutes that start at
        the time in @1. A retried trace has several lines.

        Answer: `{"traces": sorted list without repeats, "count": its length}`.
    - title: join the traces to their payloads
      name: joined.json
      text: |
        The files `task/data/shards/*.jsonl` hold one record a line. A trace's payload is in its record with
        the highest `attempt`, which can be in any shard. Look up each trace in @2. Some have no record.

        Answer: `{"payloads": {trace: {"client", "version", "region"}}, "missing": sorted list of the traces
        with no record}`.
    - title: derive the root cause
      name: cause.json
      text: |
        Compare the payloads in @3 with those of the successful requests in `task/data/healthy.json`. The root
        cause is the one value of a field (`client`, `version` or `region`) that every failed payload has and
        no healthy one has.

        Answer: `{"field", "value", "affected": number of failed payloads}`.
    - title: write the mitigation
      name: mitigate.py
      function: mitigate
      text: |
        `mitigate(requests)` gets a list of `{"trace", "client", "version", "region", "priority"}`. A request is
        suspect if it has the value of the field that is named in @4. Let every other request through. Of the
        suspect ones, let through only each client's first whose priority is `critical`, and block the rest.

        Return `{"blocked": list of traces in the order given, "allowed": number let through}`.
    - title: validate on replay logs
      name: replay.py
      function: replay
      text: |
        `replay(lines)` gets log lines of space-separated `key=value` pairs, in any order. Skip a line that
        lacks any of `trace`, `client`, `version`, `region`, `priority` and `status`, or whose status is not a
        number. Apply the rules of step 5, as in @5, to the other lines. A status of 500 or more is a failure.

        Return `{"prevented": failures blocked, "missed": failures let through, "collateral": other requests
        blocked, "skipped": number of lines}`. The first three are lists of traces, in the order given.
    - title: write the incident summary
      name: incident.json
      text: |
        Run @6 on the lines of `task/data/replay.log`.

        Answer: `{"cause": "field=value" from @4, "prevented": how many, "collateral": how many, "missed":
        sorted list of traces}`.
