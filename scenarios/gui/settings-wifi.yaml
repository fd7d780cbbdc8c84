extends: _suite.yaml
summary: Join a Wi-Fi network on a phone
helpers: |
  TASK = 'In Settings, connect to the Wi-Fi network {network} with the password "{password}".'
  LEGS = [["Settings", "Wi-Fi", "{network}", {"Password": "{password}"}, "Connect"]]
