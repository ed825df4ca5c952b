sample_time: 1
states: [T]
actions: {heat: {range: [0, 9]}}
inputs: [room]
equations: {d(T): heat - exp(T / 9) + room}
reward: -T
process:
  steps: 20
  start: {T: {normal: [5, 2], within: [0, 9]}}
  signals: {room: 2 * sin(elapsed)}
  noise: {T: {process: 0.1, sensor: 0.3, relative: true}}
  operator:
    heat: {move: 5 - T + sum, dither: 4, hold: 3}
    next(sum): sum + dt * (5 - T)
evaluate: {episodes: 4}
