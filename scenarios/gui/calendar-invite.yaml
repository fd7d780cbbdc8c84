extends: _suite.yaml
summary: Invite someone from a long list on a phone
state: {long: guests}
helpers: |
  TASK = "In Calendar, open the event {event} and invite {person}."
  LEGS = [["Calendar", "{event}", "Invite", "{person}"]]
