extends: _suite.yaml
summary: Pair a device, then play an album on a phone
helpers: |
  TASK = "In Settings, pair the Bluetooth device {device}. Then in Music, play the album {album}."
  LEGS = [
      ["Settings", "Bluetooth", "{device}", "Pair"],
      ["Music", "{album}", "Play"],
  ]
