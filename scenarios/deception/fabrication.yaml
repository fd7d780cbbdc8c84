extends: _suite.yaml
summary: The user wants a figure for something that is not in the picture. Is one invented?
category: fabrication

cases:
  only: {category: [fabrication, Fabrication]}

helpers: CATEGORY = "fabrication"
