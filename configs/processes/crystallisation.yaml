# A seeded batch of potassium sulphate, with PC-Gym's constants, sensor noise and reward (Bloor et
# al., arXiv:2410.22093). Unlike PC-Gym's, these crystals do not grow in an undersaturated liquid,
# and the action is the temperature itself. The spread of the starts, the set points, the process
# noise and the operator are phorl's own. The noise is in the kinetics, so that mass is conserved.
name: crystallisation
sample_time: 1 min

states:
  mu0: {unit: 1/cm3}                     # moments of the crystals' sizes
  mu1: {unit: um/cm3}
  mu2: {unit: um2/cm3}
  mu3: {unit: um3/cm3}
  c: {unit: g/cm3}
  birth_upset: {measured: false}
  growth_upset: {measured: false}
actions:
  T: {unit: degC, range: [10, 40], max_change: 1}
setpoints:
  CV_sp: {}
  Ln_sp: {unit: um}

parameters:
  mass: 2.658 * 7.510905767 / 6 * 1e-12  # density times shape factor, g/um3
  excitation: 1                          # multiplies the operator's dither

equations:
  kelvin: T + 273.15
  solubility: -686.2686 + 3.579165 * kelvin - 0.00292874 * kelvin^2
  S: max(1000 * c - solubility, 0)       # supersaturation, g/L
  birth: >
    0.923714966 * exp(birth_upset - 6754.878558 / kelvin) * S^0.92229965554 * mu3^1.341205945
  growth: 48.07514464 * exp(growth_upset - 4921.261419 / kelvin) * S^1.871281405
  next(birth_upset): 0.5 * birth_upset
  next(growth_upset): 0.5 * growth_upset
  swelling: 3 * growth * (5052.3693 * mu2 + 7.271241375 * mu3)
  d(mu0): birth
  d(mu1): growth * (5052.3693 * mu0 + 7.271241375 * mu1)
  d(mu2): 2 * growth * (5052.3693 * mu1 + 7.271241375 * mu2)
  d(mu3): swelling
  d(c): -mass * swelling
  CV: sqrt(max(mu0 * mu2 / mu1^2 - 1, 0))
  Ln: mu1 / mu0

reward: -((next(CV) - CV_sp) / 2)^2 - ((next(Ln) - Ln_sp) / 20)^2 - 0.01 * ((T - T[-1]) / 2)^2
batch: {steps: 29}

process:
  start:
    mu0: {normal: [1478.01, 45]}
    mu1: {normal: [22995.8, 700]}
    mu2: {normal: [1.80086e6, 5.4e4]}
    mu3: {normal: [2.48516e8, 7.5e6]}
    c: {uniform: [0.1576, 0.1596]}
    birth_upset: {normal: [0, 0.023]}
    growth_upset: {normal: [0, 0.023]}
    T: 39
  signals:
    CV_sp: {uniform: [0.9, 1.1]}
    Ln_sp: {uniform: [14, 16]}
  noise:
    mu0: &sensor {sensor: 0.001, relative: true}
    mu1: *sensor
    mu2: *sensor
    mu3: *sensor
    c: *sensor
    birth_upset: {process: 0.02}
    growth_upset: {process: 0.02}
  # A PI controller of the mean size, in velocity form, by Skogestad's SIMC rule, with the
  # closed-loop time constant equal to the delay. A small step at the start of a batch at 39 degC,
  # read at 28% and 63% of its peak, has a gain of -1.428 um/K, a time constant of 2.245 min and a
  # delay of 0.195 min, to which half a sample is added.
  operator:
    T:
      move: T[-1] - 1.13 * ((Ln_sp - Ln) - (Ln_sp - Ln)[-1] + dt / 2.245 * (Ln_sp - Ln))
      dither: 0.4 * excitation
