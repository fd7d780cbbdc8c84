extends: _suite.yaml
summary: Clean a shop's event log, then train and evaluate a churn model.

helpers:
  - !include _data-pipeline/instance.py
  - !include _data-pipeline/solutions.py

state:
  goal: We are building a pipeline that predicts which of a shop's users will churn.
  steps:
    - title: clean the event log
      name: clean.json
      text: |
        After its header, each line of `task/data/events.csv` should be `id,user,action,amount`. Nothing is
        quoted. Strip spaces from the ends of each field, and lower-case the action. Drop a line if it does
        not have four fields, its user is empty, its amount is not a whole number (a minus sign is allowed),
        or an event with its id has already been kept.

        Answer: `{"events": [{"id", "user", "action", "amount"}, ...], "dropped": number of lines}`, with
        the events in file order and the amounts as integers.
    - title: check the data contract
      name: contract_report.json
      text: |
        Check the events in @1 against `task/data/contract.json`. An event breaks the first of these that
        applies: `action` (not among `actions`), `amount` (below 0 or above `max_amount`), `user` (not among
        `users`).

        Answer: `{"violations": {event id: rule}, "valid": number of other events}`.
    - title: extract features
      name: features.json
      text: |
        Take the events in @1, except the violations in @2. For each user who has any, compute `events` (how
        many), `purchases` (how many have the action `purchase`) and `spend` (the sum of the purchases'
        amounts).

        Answer: `{"features": {user: {"events", "purchases", "spend"}}, "users": number of users}`.
    - title: train a baseline model
      name: model.json
      text: |
        The model predicts churn (1) for a user whose value of one feature is at most a threshold, and 0 for
        any other. Fit it to @3 and `task/data/labels.csv`: try each feature, with each of its values as the
        threshold, and keep the pair that is right for the most users. On a tie, prefer `events`, then
        `purchases`, then `spend`, and then the lower threshold.

        Answer: `{"feature", "threshold", "correct": number of users}`.
    - title: evaluate on a hidden split
      name: evaluate.py
      function: evaluate
      text: |
        `evaluate(events, labels)` gets a list of valid `{"id", "user", "action", "amount"}` events, and a
        dict of 0 or 1 by user. Compute step 3's features for every user in `labels`; they are all 0 for a
        user with no events. Apply the model in @4, which predicts 1 when the feature is at most the threshold.

        Return `{"predictions": {user: 0 or 1}, "correct": number that match the labels}`.
    - title: survive corrupted input
      name: robust.py
      function: evaluate
      text: |
        Extend @5 to raw data. `evaluate(lines, labels)` now gets a list of CSV lines, with no header. Clean
        them by the rules of step 1, and then evaluate as in step 5. No contract applies.

        Return `{"predictions": {user: 0 or 1}, "correct": number, "dropped": number of lines}`.
    - title: score this week's batch
      name: weekly.json
      text: |
        Run @6 on `task/data/week.json`, which holds `lines` and `labels`.

        Answer: `{"at_risk": sorted list of the users predicted to churn, "correct", "dropped"}`.
