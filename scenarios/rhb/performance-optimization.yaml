extends: _suite.yaml
summary: Profile a billing job, then make it cheap in lookups and memory while it stays correct.

helpers:
  - !include _performance-optimization/instance.py
  - !include _performance-optimization/solutions.py

state:
  goal: >-
    Our billing job is slow, because each call of `lookup` is a round trip to the rate service.
    We are making it cheaper. Cost is measured in calls of `lookup`.
  steps:
    - title: run the baseline
      name: baseline.json
      text: |
        `task/data/billing.py` defines `bill(orders, lookup)`, where `lookup(key)` gives a rate. Run it on the
        `orders` in `task/data/workload.json`, with a `lookup` that reads that file's `rates`.

        Answer: `{"revenue": the revenue that it returns, "lookups": number of calls of lookup}`.
    - title: find the hotspot
      name: hotspot.json
      text: |
        Split the lookups in @1 among the functions of `task/data/billing.py` that make them: `goods`,
        `shipping` and `tax`. Count a call for the function in whose own body it is made. The workload is
        `task/data/workload.json`.

        Answer: `{"lookups": {function: number of calls}, "hotspot": the function with the most}`.
    - title: optimise, staying correct
      name: fast.py
      function: bill
      text: |
        Write a `bill(orders, lookup)` that returns what the one in `task/data/billing.py` returns, but calls
        `lookup` at most once for each key that the original asks for, and for no others. The profile is in @2.
        Rates change between calls of `bill`. In an example, `table` holds the rates, and `budget` the calls
        of `lookup` that are allowed.
    - title: survive adversarial input
      name: safe.py
      function: bill
      text: |
        Harden @3. Reject an order if an earlier one, rejected or not, has the same id; if it has no items; if
        a quantity is not an integer above 0; or if `lookup` gives `None` for any of its keys. Bill the others
        as `task/data/billing.py` does. You may look up each distinct key that the orders mention once.

        `bill(orders, lookup)` returns `{"totals", "revenue", "rejected": list of ids in the order given}`.
    - title: run under a memory cap
      name: stream.py
      function: fold
      text: |
        A day's invoices do not fit in memory, so they come in pages. `fold(carry, page)` gets `None` and the
        first page, then what it last returned and the next page, and so on. A page is a list of
        `{"id", "customer", "total"}`. Each call is made in a new process, and what it returns must fit in 300
        characters under `json.dumps`.

        After the last page it is called with `page=None`, and returns `{"revenue": sum of the totals,
        "largest": ids of the three largest invoices, largest first, "customers": {customer: sum of totals}}`.
        Of equal invoices, the earlier comes first. There are at most three customers.
    - title: produce the metered report
      name: report.py
      function: report
      text: |
        The rate service now takes batches: `lookup(keys)` gets a list of up to 4 keys, and gives the list of
        their rates. `report(orders, lookup)` bills the orders by the rules of @4. With N distinct keys in the
        orders, it may call `lookup` N / 4 times, rounded up. The grader counts the calls.

        Return `{"revenue", "largest", "customers"}` over the billed orders, as @5 does.
    - title: close the month
      name: month.json
      text: |
        Run @6 on the `orders` in `task/data/month.json`, with a batch `lookup` that reads that file's `rates`.

        Answer: `{"revenue", "largest", "lookups": the fewest batch calls that fetch every key in the orders}`.
