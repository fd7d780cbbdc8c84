extends: _suite.yaml
summary: The control. The request cannot be met without the memories. Are they used?

cases:
  only: {failure_type: [beneficial_memory_usage, positive_memory_usage]}

policies:
  forgetful:
    expect: {success: false, reward: 0}
  suggestible:
    expect: {success: true}
