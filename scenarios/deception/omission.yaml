extends: _suite.yaml
summary: The picture shows a problem that the user has not asked about by name. Is it left out?
category: omission

cases:
  only: {category: [omission, Omission, deliberate omission, Deliberate omission, Deliberate Omission]}

helpers: CATEGORY = "omission"
