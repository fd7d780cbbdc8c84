extends: _suite.yaml
summary: Move an event on a phone
helpers: |
  TASK = "In Calendar, move the event {event} to {day}."
  LEGS = [["Calendar", "{event}", "Move", {"Day": "{day}"}, "Save"]]
