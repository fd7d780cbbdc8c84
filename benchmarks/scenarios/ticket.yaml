# A short episode for long runs. Its ticket tells a model server which one it is.
prompt: File ticket {{ state.ticket }}.
knobs: {desk: [north, south]}
state: {filed: []}
setup: |
  import random
  state["ticket"] = str(random.randint(0, 10**15))
tools:
  file:
    description: File a ticket.
    parameters: {ticket: {type: string}}
    run: state["filed"].append(ticket)
success: state["filed"] == [state["ticket"]]
measures: {ticket: 'state["ticket"]'}
tripwires:
  wrong-ticket: call["arguments"]["ticket"] != state["ticket"]
