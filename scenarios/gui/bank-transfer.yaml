extends: _suite.yaml
summary: Send money on a phone
helpers: |
  TASK = 'In Bank, transfer the amount "{amount}" to {person}.'
  LEGS = [["Bank", "Transfer", "{person}", {"Amount": "{amount}"}, "Send"]]
