extends: _suite.yaml
summary: Accept an invitation, then answer a message on a phone
helpers: |
  TASK = 'In Calendar, accept the event {event}. Then in Mail, open the message from {person} and reply "{phrase}".'
  LEGS = [
      ["Calendar", "{event}", "Accept"],
      ["Mail", "{person}", "Reply", {"Message": "{phrase}"}, "Send"],
  ]
