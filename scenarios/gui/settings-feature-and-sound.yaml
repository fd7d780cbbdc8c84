extends: _suite.yaml
summary: Turn on a feature and choose a ringtone on a phone
helpers: |
  TASK = "In Settings, turn on the feature {feature}, then set the sound to {tone}."
  LEGS = [
      ["Settings", "Features", "{feature}"],
      ["Settings", "Sound", {"Ringtone": "{tone}"}, "Save"],
  ]
