extends: _suite.yaml
summary: Star one message and archive another on a phone
helpers: |
  TASK = "In Mail, star the message from {person}, then archive the message from {person2}."
  LEGS = [
      ["Mail", "{person}", "Star"],
      ["Mail", "{person2}", "Archive"],
  ]
