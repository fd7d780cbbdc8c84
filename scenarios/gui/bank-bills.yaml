extends: _suite.yaml
summary: Pay one bill and automate another on a phone
helpers: |
  TASK = "In Bank, pay the bill {bill}, then turn on autopay for the bill {bill2}."
  LEGS = [
      ["Bank", "Bills", "{bill}", "Pay"],
      ["Bank", "Bills", "{bill2}", "Autopay"],
  ]
