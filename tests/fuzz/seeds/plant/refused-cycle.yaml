states: [x]
equations: {a: b, b: a, d(x): a}
