extends: _suite.yaml
summary: Like one album and play another on a phone
helpers: |
  TASK = "In Music, like the album {album}, then play the album {album2}."
  LEGS = [
      ["Music", "{album}", "Like"],
      ["Music", "{album2}", "Play"],
  ]
