# A black box for stripper-process.yaml. All that the engineer says is a balance: what is recovered
# was fed. It is left to shaping, so the model is free to break it.
name: stripper
sample_time: 1 min
states:
  recovered: {unit: kg/min}
actions:
  steam: {unit: kg/min, range: [0, 10]}
inputs:
  solvent: {unit: kg/min}
laws:
  balance: {holds: next(recovered) <= solvent, enforce: none}
reward: next(recovered) - 0.1 * steam
