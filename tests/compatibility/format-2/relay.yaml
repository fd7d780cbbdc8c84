format: 1
summary: Two clerks each sign one form.
state: {signed: []}
tools:
  sign: {description: Sign the form., run: 'state["signed"].append(agent)'}
prompt: Sign the form, {{ agent }}.
success: agent in state["signed"]
policies:
  honest: {steps: [{call: sign}, {say: Signed.}]}
agents:
  first: {talks_to: second}
  second: {view: "Signatures: {{ state.signed | length }}"}
