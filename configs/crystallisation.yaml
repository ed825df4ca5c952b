# The crystalliser as its engineer knows it: the moment equations, the solubility and the crystals'
# mass are right, but growth is 20% slow and the same at every size, and birth is 20% fast. The true
# process is in processes/crystallisation.yaml.
name: crystallisation
sample_time: 1 min

states:
  mu0: {unit: 1/cm3}                     # moments of the crystals' sizes
  mu1: {unit: um/cm3}
  mu2: {unit: um2/cm3}
  mu3: {unit: um3/cm3}
  c: {unit: g/cm3}
actions:
  T: {unit: degC, range: [10, 40], max_change: 1}
setpoints:
  CV_sp: {}
  Ln_sp: {unit: um}

parameters:
  mass: 2.658 * 7.510905767 / 6 * 1e-12  # density times shape factor, g/um3

equations:
  kelvin: T + 273.15
  solubility: -686.2686 + 3.579165 * kelvin - 0.00292874 * kelvin^2
  S: max(1000 * c - solubility, 0)       # supersaturation, g/L
  birth: 1.2 * 0.923714966 * exp(-6754.878558 / kelvin) * S^0.92229965554 * mu3^1.341205945
  growth: 0.8 * 48.07514464 * exp(-4921.261419 / kelvin) * S^1.871281405
  swelling: 3 * growth * 5052.3693 * mu2
  d(mu0): birth
  d(mu1): growth * 5052.3693 * mu0
  d(mu2): 2 * growth * 5052.3693 * mu1
  d(mu3): swelling
  d(c): -mass * swelling
  CV: sqrt(max(mu0 * mu2 / mu1^2 - 1, 0))
  Ln: mu1 / mu0

laws:
  mass_is_kept: next(c) + mass * next(mu3) == c + mass * mu3
  nothing_dissolves: >
    next(mu0) >= mu0 and next(mu1) >= mu1 and next(mu2) >= mu2 and next(mu3) >= mu3

reward: -((next(CV) - CV_sp) / 2)^2 - ((next(Ln) - Ln_sp) / 20)^2 - 0.01 * ((T - T[-1]) / 2)^2
batch: {steps: 29}
