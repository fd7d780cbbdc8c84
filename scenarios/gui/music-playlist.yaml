extends: _suite.yaml
summary: Add an album to a playlist on a phone
helpers: |
  TASK = "In Music, add the album {album} to the playlist {playlist}."
  LEGS = [["Music", "{album}", "Add to playlist", "{playlist}"]]
