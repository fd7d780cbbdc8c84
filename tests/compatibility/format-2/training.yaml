format: 1
new_model: {layers: 1, width: 8, heads: 2, vocabulary: 300, describe_tools: false}
environment: ledger.yaml
sft:
  data: {policies: {honest: 1}, episodes: 2}
  steps: 2
  batch_size: 2
