# Five counter-current stages, with PC-Gym's constants, reward and training sensor noise (Bloor et
# al., arXiv:2410.22093). The column is stiff: gas can cross a stage 200 times in one sample. The
# spread of the starts, the set points, the process noise and the operator are phorl's own.
name: extraction
sample_time: 1 h

states: [X1, Y1, X2, Y2, X3, Y3, X4, Y4, X5, Y5]     # in the liquid and the gas, kg/m3
actions:
  L: {unit: m3/h, range: [5, 500]}       # liquid, from stage 1 to 5
  G: {unit: m3/h, range: [10, 1000]}     # gas, from stage 5 to 1
setpoints:
  X5_sp: {unit: kg/m3}

parameters:
  holdup: 5                              # of each phase in each stage, m3
  X_feed: 0.6
  Y_feed: 0.05
  excitation: 1                          # multiplies the operator's dithers

equations:
  Q1: 5 * (X1 - Y1^2)
  Q2: 5 * (X2 - Y2^2)
  Q3: 5 * (X3 - Y3^2)
  Q4: 5 * (X4 - Y4^2)
  Q5: 5 * (X5 - Y5^2)
  d(X1): L / holdup * (X_feed - X1) - Q1
  d(X2): L / holdup * (X1 - X2) - Q2
  d(X3): L / holdup * (X2 - X3) - Q3
  d(X4): L / holdup * (X3 - X4) - Q4
  d(X5): L / holdup * (X4 - X5) - Q5
  d(Y1): G / holdup * (Y2 - Y1) + Q1
  d(Y2): G / holdup * (Y3 - Y2) + Q2
  d(Y3): G / holdup * (Y4 - Y3) + Q3
  d(Y4): G / holdup * (Y5 - Y4) + Q4
  d(Y5): G / holdup * (Y_feed - Y5) + Q5

reward: -(next(X5) - X5_sp)^2 - 0.1 * (((L - L[-1]) / 495)^2 + ((G - G[-1]) / 990)^2)

process:
  steps: 60
  start:
    X1: {uniform: [0.5225, 0.5775]}
    Y1: {uniform: [0.285, 0.315]}
    X2: {uniform: [0.4275, 0.4725]}
    Y2: {uniform: [0.2375, 0.2625]}
    X3: {uniform: [0.38, 0.42]}
    Y3: {uniform: [0.19, 0.21]}
    X4: {uniform: [0.3325, 0.3675]}
    Y4: {uniform: [0.1425, 0.1575]}
    X5: {uniform: [0.2375, 0.2625]}
    Y5: {uniform: [0.095, 0.105]}
    L: {uniform: [160, 280]}
  signals:
    X5_sp: {uniform: [0.3, 0.4], hold: 20}
  noise:
    X1: &noise {process: 0.005, sensor: 0.05, relative: true}
    Y1: *noise
    X2: *noise
    Y2: *noise
    X3: *noise
    Y3: *noise
    X4: *noise
    Y4: *noise
    X5: *noise
    Y5: *noise
  # The gas stays at mid-range. The liquid has a PI controller in velocity form, by Skogestad's SIMC
  # rule, with the closed-loop time constant at three delays since the analyser is noisy. A small
  # step at X5 = 0.35 (L = 214), read at 28% and 63%, has a gain of 0.000838 kg h/m6, a time
  # constant of 0.0615 h and a delay of 0.0095 h, to which half a sample is added.
  operator:
    L:
      move: L[-1] + 36 * ((X5_sp - X5) - (X5_sp - X5)[-1] + dt / 0.0615 * (X5_sp - X5))
      dither: 25 * excitation
    G: {move: 505, dither: 100 * excitation}
