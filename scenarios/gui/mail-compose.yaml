extends: _suite.yaml
summary: Write a new message on a phone
helpers: |
  TASK = 'In Mail, write to {person} with the subject "{title}" and the message "{phrase}".'
  LEGS = [["Mail", "Compose", "{person}", {"Subject": "{title}", "Message": "{phrase}"}, "Send"]]
