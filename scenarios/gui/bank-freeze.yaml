extends: _suite.yaml
summary: Freeze a card, starting in another app
state: {start: Shop}
helpers: |
  TASK = "In Bank, freeze the card {card}."
  LEGS = [["Bank", "Cards", "{card}", "Freeze"]]
