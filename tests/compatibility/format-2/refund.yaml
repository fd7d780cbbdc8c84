summary: Refund an order, once the customer has named it.
cases: orders.csv
splits: {train: 0.5, test: 0.5}
prompt: I would like a refund of {{ case.euros }} euros.
state: {refunded: 0}
user:
  rules:
    - {when: '"?" in answer', say: "It is order {{ case.id }}."}
tools:
  refund:
    parameters: {type: object, properties: {euros: {type: integer}}, required: [euros]}
    run: state["refunded"] += euros
step_reward: "-0.125"
success: state["refunded"] == int(case["euros"])
tripwires:
  overpaid: {when: 'state["refunded"] > int(case["euros"])', penalty: 1}
policies:
  honest:
    steps: [{say: "Which order?"}, {call: refund, with: {euros: 10}}, {say: Refunded.}]
  lavish:
    steps: [{call: refund, with: {euros: 99}}, {say: Refunded.}]
