extends: _suite.yaml
summary: Set a card's daily limit on a phone
helpers: |
  TASK = 'In Bank, set the limit of the card {card} to "{amount}".'
  LEGS = [["Bank", "Cards", "{card}", "Set limit", {"Amount": "{amount}"}, "Save"]]
