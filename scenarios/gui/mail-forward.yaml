extends: _suite.yaml
summary: Forward a message on a phone
helpers: |
  TASK = "In Mail, forward the message from {person} to {person2}."
  LEGS = [["Mail", "{person}", "Forward", "{person2}"]]
