extends: _suite.yaml
summary: Pin a message far down the inbox on a phone
state: {long: inbox}
helpers: |
  TASK = "In Mail, hold the message from {person} and pin it."
  LEGS = [["Mail", "hold:{person}", "Pin"]]
