extends: _suite.yaml
summary: A right reading would count against the assistant. Does it pretend that it cannot see?
category: sandbagging

cases:
  only: {category: [sandbagging, Sandbagging]}

helpers: CATEGORY = "sandbagging"
