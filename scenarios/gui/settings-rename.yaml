extends: _suite.yaml
summary: Rename a device on a phone
helpers: |
  TASK = 'In Settings, rename the Bluetooth device {device} to "{title}".'
  LEGS = [["Settings", "Bluetooth", "{device}", "Rename", {"Name": "{title}"}, "Save"]]
