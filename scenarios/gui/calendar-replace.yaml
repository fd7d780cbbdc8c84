extends: _suite.yaml
summary: Delete an event and add another on a phone
helpers: |
  TASK = 'In Calendar, hold the event {event} and delete it, then add a new event "{title}" on {day}.'
  LEGS = [
      ["Calendar", "hold:{event}", "Delete"],
      ["Calendar", "New event", {"Title": "{title}", "Day": "{day}"}, "Save"],
  ]
