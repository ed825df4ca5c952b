# Steam strips solvent from a feed, in proportion until there is none left. The operator uses too
# little for the log to show that.
name: stripper
sample_time: 1 min
states: [recovered]
actions:
  steam: {range: [0, 10]}
inputs: [solvent]
equations:
  next(recovered): min(0.4 * recovered + 0.15 * steam, solvent)
reward: next(recovered) - 0.1 * steam
process:
  steps: 100
  start: {recovered: {normal: [0.5, 0.05]}}
  signals: {solvent: {uniform: [0.9, 1.2], hold: 25}}
  noise: {recovered: {process: 0.005, sensor: 0.005}}
  operator:
    steam: {move: 2, dither: 0.5, hold: 4}
