# The episode of inspect_baseline.py: 20 files, eight reads, then the answer "done".
prompt: go
helpers: |
  def tables():
      return {f"data/f{i}.csv": "a,b\n" + "1,2\n" * 200 for i in range(20)}
success: '"done" in answer'
limits: {turns: 1000}
