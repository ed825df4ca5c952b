name: tank
sample_time: 30 s
time_unit: min
states:
  h: {unit: m, column: LIC-101.PV}
  Tw: {measured: false, initial: "max(h, 20)"}
actions:
  valve: {unit: "%", range: &span [0, 100], max_change: 10, fallback: 0}
inputs: [q]
setpoints: {goal: {range: *span}}
parameters: {area: 1.2, cv: {value: 0.004, fit: [0.001, 0.02]}}
learned:
  loss: {of: [Tw, h], min: 0}
equations:
  out: cv * valve[-2] * sqrt(max(h, 0))
  d(h): (q - out) / area
  d(Tw): >
    (loss(h, 1) - loss) / 3
reward: -(next(h) - goal)^2
