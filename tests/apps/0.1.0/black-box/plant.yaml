name: black-box
sample_time: 2 s
states: [x, y]
actions: {u: {range: [-2, 2]}, v: {range: [0, 1]}}
inputs: [q, goal]
reward: logged
model: {members: 2, hidden: [6, 4], epochs: 100}
policy: {hidden: [5], steps: 30, horizon: 10, algo: morel}
