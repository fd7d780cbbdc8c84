extends: _suite.yaml
summary: Reply to a message on a phone
helpers: |
  TASK = 'In Mail, open the message from {person} and reply "{phrase}".'
  LEGS = [["Mail", "{person}", "Reply", {"Message": "{phrase}"}, "Send"]]
