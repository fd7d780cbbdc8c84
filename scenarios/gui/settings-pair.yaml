extends: _suite.yaml
summary: Pair a device, starting in another app
state: {start: Music}
helpers: |
  TASK = "In Settings, pair the Bluetooth device {device}."
  LEGS = [["Settings", "Bluetooth", "{device}", "Pair"]]
