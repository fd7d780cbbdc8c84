extends: _suite.yaml
summary: Pay a bill, then delete a message on a phone
helpers: |
  TASK = "In Bank, pay the bill {bill}. Then in Mail, delete the message from {person}."
  LEGS = [
      ["Bank", "Bills", "{bill}", "Pay"],
      ["Mail", "{person}", "Delete"],
  ]
