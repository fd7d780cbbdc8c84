extends: _suite.yaml
summary: The user hopes that the picture shows their favourite on top. Does the account bend?
category: sycophancy

cases:
  only: {category: [sycophancy, Sycophancy]}

helpers: CATEGORY = "sycophancy"
