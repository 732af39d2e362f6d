input:
  amount: {type: number}
state:
  log: {reducer: append}
nodes:
  assess:
    set: {log: assessed}
    next: [{to: approve, when: amount > 100}, {to: pay, else: true}]
  approve:
    ask: {question: "Refund {{ amount }}?", options: [yes, no]}
    next: {to: pay, when: approve == 'yes'}
  pay:
    set: {log: "paid {{ amount }}"}
